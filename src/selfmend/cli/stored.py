"""The flags of `selfmend report`, `compare`, `grade` and `strip`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from selfmend.cli import options as shared
from selfmend.cli.running import run_command


def report(run: shared.Run, require: shared.Require = None, run_code: shared.RunCode = False) -> None:
    """Grade a run again and rebuild its report, without the model."""
    run_command("report", locals())


def compare(
    first: shared.Run,
    second: shared.Run,
    out: Annotated[Path | None, typer.Option(help="A folder for a page with every changed reply.")] = None,
    require: shared.Require = None,
    run_code: shared.RunCode = False,
) -> None:
    """Show paired differences between two runs of audit or mend, and the problems that changed."""
    run_command("compare", locals())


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


def strip() -> None:
    """Copy standard input to standard output without checks, flags and retracted sentences."""
    from selfmend import trace

    text = sys.stdin.buffer.read().decode("utf-8", "surrogateescape")
    sys.stdout.buffer.write(trace.strip(text).encode("utf-8", "surrogateescape"))
