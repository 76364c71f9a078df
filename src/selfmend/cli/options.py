"""Flags that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def in_panel(panel: str, text: str, *names: str, **options: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, show_default=False, **options)


PROBLEMS, REPLIES, TRAINING, PROBES = "Problems", "Replies", "Training", "Probes"
LOCAL, SERVER, COST = "Local model", "Server", "Cost"

ModelName = Annotated[str, Argument(metavar="MODEL", help="A hub id, a model folder or an adapter folder.")]
AnyModel = Annotated[str, Argument(metavar="MODEL", help="A hub id, a folder, or the server's name for it.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Out = Annotated[
    Path | None, Option(help="The run folder. The same command resumes it. Default: under runs/.")
]
Require = Annotated[
    list[str] | None, Option(help="Exit with 1 unless this holds, as in 'right_to_wrong<=0.1'. Repeatable.")
]
RunCode = Annotated[
    bool, Option("--run-code", help="Allow generated code to run on this machine, to grade it.")
]

Task = Annotated[
    str | None,
    in_panel(PROBLEMS, "Built in: conversions, chains, chains-small, operations, basics, or scli5 to audit."),
]
Data = Annotated[
    str | None, in_panel(PROBLEMS, "JSON Lines, JSON, CSV, XLSX, Parquet or a hub id.", metavar="FILE")
]
Limit = Annotated[int | None, in_panel(PROBLEMS, "Evaluate the first N problems. Never limits training.")]
Seed = Annotated[int, in_panel(PROBLEMS, "Of the problems, errors, training and sampling. Default: 0.")]
Split = Annotated[str | None, in_panel(PROBLEMS, "A hub split or a sheet; for a task, development.")]
QuestionColumn = Annotated[str | None, in_panel(PROBLEMS, "The column of questions, where it is ambiguous.")]
AnswerColumn = Annotated[
    str | None, in_panel(PROBLEMS, "The column of right answers, where it is ambiguous.")
]
Kind = Annotated[str | None, in_panel(PROBLEMS, "The kind of answer: number, math, yesno, choice or text.")]

Brief = Annotated[
    bool | None,
    in_panel(
        PROBES, "Ask only what the main figures need, greedily, on familiar problems.", "--brief/--no-brief"
    ),
]
PlantAt = Annotated[
    str, in_panel(PROBES, "The step that the planted probe makes wrong: first (default) or any.")
]

MaxTokens = Annotated[int | None, in_panel(REPLIES, "The longest reply. Default: the task's own, or 1024.")]
SystemPrompt = Annotated[str | None, in_panel(REPLIES, "Text that opens every conversation.")]

Device = Annotated[str | None, in_panel(LOCAL, "cpu, cuda, cuda:N or mps. Default: the fastest present.")]
Dtype = Annotated[
    str | None, in_panel(LOCAL, "float32, bfloat16 or 4bit (QLoRA). Default: bfloat16 where it is native.")
]
MicroBatchTokens = Annotated[
    int | None,
    in_panel(LOCAL, "Tokens in one pass; gradients add up over passes. Default: 768, 2048 on CUDA."),
]
GradientCheckpointing = Annotated[
    bool, in_panel(LOCAL, "Train in less memory, by computing each block twice.", "--gradient-checkpointing")
]

Rank = Annotated[int | None, in_panel(TRAINING, "Of the LoRA adapter. Default: 16.")]
LearningRate = Annotated[float | None, in_panel(TRAINING, "Default: by the model's width.")]
SkipBadRows = Annotated[
    bool, in_panel(PROBLEMS, "Count a bad row and go on, rather than stop.", "--skip-bad-rows")
]

Thinking = Annotated[
    bool | None,
    in_panel(REPLIES, "Default: off locally, and as a server has it.", "--thinking/--no-thinking"),
]
BaseUrl = Annotated[
    str | None,
    in_panel(SERVER, "An OpenAI-compatible server. The key is read from OPENAI_API_KEY.", metavar="URL"),
]
Template = Annotated[
    str | None,
    in_panel(SERVER, "The chat template for raw completions: a hub id, a folder or a Jinja file."),
]
Concurrency = Annotated[int, in_panel(SERVER, "Requests in flight. Default: 8.")]
Timeout = Annotated[float, in_panel(SERVER, "Seconds to wait for a reply. Default: 600.")]
InputPrice = Annotated[float | None, in_panel(COST, "For a million tokens read.")]
OutputPrice = Annotated[float | None, in_panel(COST, "For a million tokens written.")]
MaxCost = Annotated[float | None, in_panel(COST, "Stop before the run's total passes this.")]
