"""The commands that read what is stored, and need no model."""

from pathlib import Path
from typing import Any

from selfmend.audit.marking import Marker
from selfmend.runs.folder import RunFolder
from selfmend.workflows.compare import compare_runs
from selfmend.workflows.grade_rows import grade_rows
from selfmend.workflows.rebuilding import rebuild
from selfmend.workflows.result import Result


def report(run: str | Path, *, run_code: bool = False) -> Result:
    """Grade a run again and rebuild its summary and page, without the model."""
    return rebuild(RunFolder.read(Path(run)), Marker(run_code))


def compare(
    first: str | Path, second: str | Path, *, out: str | Path | None = None, run_code: bool = False
) -> Result:
    """Paired differences between two runs, and the problems that changed."""
    return compare_runs(Path(first), Path(second), Path(out) if out else None, Marker(run_code))


def grade(file: str | Path, *, kind: str | None = None) -> list[dict[str, Any]]:
    """The file's rows, each with `correct`, `no_answer` and `extracted`."""
    return grade_rows(file, kind)
