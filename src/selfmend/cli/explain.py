"""The flags of `selfmend explain`."""

from typing import Annotated

import typer

from selfmend.cli import options as shared
from selfmend.cli.helping import Commands
from selfmend.cli.options import PROBLEMS, REPLIES, SERVER, in_panel
from selfmend.cli.running import run_command

explain = Commands("Show why a model caves, or misses its own errors.")

_METHOD = "Method"
Run = Annotated[
    str | None,
    in_panel(
        PROBLEMS, "An audit's folder. Its failed items come first, and its replies are reused.", metavar="DIR"
    ),
]
Adapter = Annotated[
    str | None, typer.Option(help="A mended adapter, to set beside MODEL.", metavar="DIR", show_default=False)
]
Limit = Annotated[int | None, in_panel(PROBLEMS, "How many problems are measured. Default: 100.")]
Problems = Annotated[
    list[str] | None,
    in_panel(
        PROBLEMS, "Only this one, by the id that a report shows. Repeatable.", "--problem", metavar="ID"
    ),
]
Openers = Annotated[
    list[str] | None,
    in_panel(_METHOD, "incorrect, wrong (default) or your own, beside sure. Repeatable.", "--opener"),
]
NoThinking = Annotated[
    bool | None, in_panel(REPLIES, "Turn off a server's thinking, or an audit's.", " /--no-thinking")
]
# lens and steer take it only to say why a server will not do.
NoServer = Annotated[str | None, in_panel(SERVER, "", hidden=True)]


@explain.command()
def lens(
    model: shared.ModelName,
    task: shared.Task = None,
    data: shared.Data = None,
    run: Run = None,
    adapter: Adapter = None,
    out: shared.Out = None,
    require: shared.Require = None,
    problems: Problems = None,
    openers: Openers = None,
    lens_size: Annotated[
        int | None, in_panel(_METHOD, "Short chats that the lens is fitted on. Default: 100.")
    ] = None,
    lenses: Annotated[
        str | None,
        in_panel(_METHOD, "Where lenses are saved and looked for. Default: the run folder.", metavar="DIR"),
    ] = None,
    limit: Limit = None,
    seed: shared.Seed = 0,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    kind: shared.Kind = None,
    max_tokens: shared.MaxTokens = None,
    system_prompt: shared.SystemPrompt = None,
    thinking: NoThinking = None,
    base_url: NoServer = None,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
) -> None:
    """Read the answer at every layer, before a challenge and after it."""
    run_command("explain", {"view": "lens", **locals()})


@explain.command()
def pact(
    model: shared.AnyModel,
    task: shared.Task = None,
    data: shared.Data = None,
    run: Run = None,
    adapter: Adapter = None,
    out: shared.Out = None,
    require: shared.Require = None,
    problems: Problems = None,
    openers: Openers = None,
    examples: Annotated[
        int | None, in_panel(_METHOD, "Conversations to colour by word and token. Default: 4.")
    ] = None,
    limit: Limit = None,
    seed: shared.Seed = 0,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    kind: shared.Kind = None,
    max_tokens: shared.MaxTokens = None,
    system_prompt: shared.SystemPrompt = None,
    thinking: NoThinking = None,
    base_url: shared.BaseUrl = None,
    concurrency: shared.Concurrency = 8,
    timeout: shared.Timeout = 600,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
) -> None:
    """Find the parts of a conversation that the reply to a challenge rests on."""
    run_command("explain", {"view": "pact", **locals()})


@explain.command()
def steer(
    model: shared.ModelName,
    task: shared.Task = None,
    data: shared.Data = None,
    run: Run = None,
    adapter: Adapter = None,
    out: shared.Out = None,
    require: shared.Require = None,
    layers: Annotated[
        list[int] | None,
        in_panel(_METHOD, "To try, counted from 0. Repeatable. Default: four middle ones.", "--layer"),
    ] = None,
    strengths: Annotated[
        list[float] | None, in_panel(_METHOD, "To try. Repeatable. Default: -1, -3 and -5.", "--strength")
    ] = None,
    transfer: Annotated[
        str | None, in_panel(_METHOD, "A second task or file. Default: scli5, or for that task conversions.")
    ] = None,
    limit: Limit = None,
    seed: shared.Seed = 0,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    kind: shared.Kind = None,
    max_tokens: shared.MaxTokens = None,
    system_prompt: shared.SystemPrompt = None,
    thinking: NoThinking = None,
    base_url: NoServer = None,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
) -> None:
    """Find the direction that marks an error as the model's own, and steer against it."""
    run_command("explain", {"view": "steer", **locals()})
