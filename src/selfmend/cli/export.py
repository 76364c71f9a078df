"""The flags of `selfmend export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from selfmend.cli import options as shared
from selfmend.cli.running import run_command


def export(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="Records or chats; for merged, a run or adapter; for inspect, an audit, file or task.",
        ),
    ],
    format: Annotated[
        str, Option(help="trl, axolotl or openai for a file; merged for a model; inspect for tasks.")
    ],
    out: Annotated[Path, Option(help="A new file, or for merged and inspect a new folder.")],
    model: Annotated[str | None, Option(help="For trl and axolotl: the model that you will train.")] = None,
    max_length: Annotated[
        int | None, Option(help="For trl and axolotl: leave out longer rows. Default: the model's context.")
    ] = None,
    dtype: Annotated[str | None, Option(help="For merged: float32 (the default) or bfloat16.")] = None,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    skip_bad_rows: shared.SkipBadRows = False,
) -> None:
    """Write records for another trainer, a merged model, or the probes as Inspect tasks."""
    run_command("export", locals())
