"""The flags of `selfmend lint`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from selfmend.cli import options as shared
from selfmend.cli.running import run_command


def lint(
    file: Annotated[str, Argument(metavar="FILE", help="Records, or chats in any form that records reads.")],
    eval_data: Annotated[
        str | None, Option("--eval", metavar="FILE", help="Evaluation questions, to look for in FILE.")
    ] = None,
    eval_split: Annotated[str | None, Option(help="As --split, for --eval.")] = None,
    model: Annotated[
        str | None, Option(help="Count tokens with its tokenizer. Default: estimate them.")
    ] = None,
    max_length: Annotated[
        int, Option(help="Where your trainer cuts an example. The default is TRL's.")
    ] = 1024,
    out: Annotated[Path | None, Option(help="A folder for the findings as a page and as JSON.")] = None,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    skip_bad_rows: shared.SkipBadRows = False,
) -> None:
    """Say what a training file will teach about correction. Exits with 1 if it has a trap."""
    if run_command("lint", locals()).metrics["traps"].value:
        raise Exit(1)
