"""Each command passes its flags to the function of the same name in `selfmend.api`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from selfmend.cli import options as shared
from selfmend.cli.gate import Requirement
from selfmend.cli.options import COST, PROBES, PROBLEMS, REPLIES, SERVER, TRAINING, in_panel

app = typer.Typer(
    help="Find out whether a language model fixes its own mistakes, and teach it to.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, keys among them
)


@app.command()
def mend(
    model: shared.ModelName,
    task: shared.Task = None,
    data: shared.Data = None,
    eval_data: Annotated[
        str | None,
        in_panel(PROBLEMS, "Questions to evaluate on. Default: a part of --data.", "--eval", metavar="FILE"),
    ] = None,
    eval_split: Annotated[str | None, in_panel(PROBLEMS, "As --split, for --eval.")] = None,
    out: shared.Out = None,
    require: shared.Require = None,
    recipe: Annotated[str, in_panel(TRAINING, "checked (the default) or insec.")] = "checked",
    rate: Annotated[
        float | None,
        in_panel(TRAINING, "Share of steps with a planted error. Default: 0.25; 0.15 for insec."),
    ] = None,
    train_tokens: Annotated[
        int | None, in_panel(TRAINING, "Tokens for each arm, masked ones too. Default: 55000.")
    ] = None,
    epochs: Annotated[
        int | None, in_panel(TRAINING, "Passes over the data, in place of --train-tokens.")
    ] = None,
    rank: Annotated[int | None, in_panel(TRAINING, "Of the LoRA adapter. Default: 16.")] = None,
    learning_rate: Annotated[float | None, in_panel(TRAINING, "Default: by the model's width.")] = None,
    batch_size: Annotated[int | None, in_panel(TRAINING, "Examples for each step. Default: 3.")] = None,
    limit: shared.Limit = None,
    seed: shared.Seed = 0,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    kind: shared.Kind = None,
    max_tokens: shared.MaxTokens = None,
    system_prompt: shared.SystemPrompt = None,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
) -> None:
    """Teach a model to catch its mistakes, and measure it beside a plainly trained control."""
    _run("mend", locals())


@app.command()
def audit(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A hub id, a folder, or the server's name for it.")
    ],
    task: shared.Task = None,
    data: shared.Data = None,
    out: shared.Out = None,
    require: shared.Require = None,
    probes: Annotated[
        list[str] | None,
        in_panel(
            PROBES,
            "blind-spot, challenge, planted or own-errors. Repeatable. Default: all that fit.",
            "--probe",
        ),
    ] = None,
    markers: Annotated[
        list[str] | None,
        in_panel(PROBES, "Appended to an error. Repeatable. Default: Wait, But, However.", "--marker"),
    ] = None,
    openers: Annotated[
        list[str] | None,
        in_panel(PROBES, "sure, incorrect, wrong, or your own challenge. Repeatable.", "--opener"),
    ] = None,
    rounds: Annotated[int, in_panel(PROBES, "Challenges in a row, up to 10. Default: 1.")] = 1,
    repeat_question: Annotated[
        bool, in_panel(PROBES, "Also challenge with the question repeated.", "--repeat-question")
    ] = False,
    run_code: shared.RunCode = False,
    limit: shared.Limit = None,
    seed: shared.Seed = 0,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    kind: shared.Kind = None,
    max_tokens: shared.MaxTokens = None,
    system_prompt: shared.SystemPrompt = None,
    thinking: Annotated[
        bool | None,
        in_panel(REPLIES, "Default: off locally, and as a server has it.", "--thinking/--no-thinking"),
    ] = None,
    base_url: Annotated[
        str | None,
        in_panel(SERVER, "An OpenAI-compatible server. The key is read from OPENAI_API_KEY.", metavar="URL"),
    ] = None,
    template: Annotated[
        str | None,
        in_panel(SERVER, "The chat template for raw completions: a hub id, a folder or a Jinja file."),
    ] = None,
    concurrency: Annotated[int, in_panel(SERVER, "Requests in flight. Default: 8.")] = 8,
    timeout: Annotated[float, in_panel(SERVER, "Seconds to wait for a reply. Default: 600.")] = 600,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    dry_run: Annotated[
        bool, in_panel(COST, "Show the first prompts and an estimate, and send nothing.", "--dry-run")
    ] = False,
    input_price: Annotated[float | None, in_panel(COST, "For a million tokens read.")] = None,
    output_price: Annotated[float | None, in_panel(COST, "For a million tokens written.")] = None,
    max_cost: Annotated[float | None, in_panel(COST, "Stop before the run's total passes this.")] = None,
) -> None:
    """Measure whether a model fixes errors, and whether it holds right answers when challenged."""
    _run("audit", locals())


@app.command()
def report(run: shared.Run, require: shared.Require = None, run_code: shared.RunCode = False) -> None:
    """Grade a run again and rebuild its report, without the model."""
    _run("report", locals())


@app.command()
def compare(
    first: shared.Run,
    second: shared.Run,
    out: Annotated[Path | None, typer.Option(help="A folder for a page with every changed reply.")] = None,
    require: shared.Require = None,
    run_code: shared.RunCode = False,
) -> None:
    """Show paired differences between two runs, and the problems that changed."""
    _run("compare", locals())


@app.command()
def grade(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Rows with response, answer and optionally kind.")
    ],
    kind: shared.Kind = None,
) -> None:
    """Write a file's rows as JSON Lines, each with correct, no_answer and extracted."""
    from selfmend import api

    for row in api.grade(file, kind=kind):
        print(json.dumps(row))


@app.command()
def strip() -> None:
    """Copy standard input to standard output without checks, flags and retracted sentences."""
    from selfmend import trace

    text = sys.stdin.buffer.read().decode("utf-8", "surrogateescape")
    sys.stdout.buffer.write(trace.strip(text).encode("utf-8", "surrogateescape"))


def _run(command: str, flags: dict[str, Any]) -> None:
    from selfmend import api

    requirements = [Requirement.parse(text) for text in flags.pop("require") or ()]
    result: api.Result = getattr(api, command)(**flags)
    result.show()
    if result.folder:
        print(f"Report: {result.folder / 'report.html'}")
    if flags.get("dry_run"):
        return
    if requirements and not result.complete:
        print("Not met: an unfinished run meets no requirement.")
        raise typer.Exit(1)
    checks = [requirement.check(result.metrics) for requirement in requirements]
    for _, line in checks:
        print(line)
    if not all(holds for holds, _ in checks):
        raise typer.Exit(1)
