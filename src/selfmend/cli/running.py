"""Call a command's function in `selfmend.api`, show its result and check --require."""

import os
from typing import Any

import typer

from selfmend.cli.gate import Requirement


def run_command(command: str, flags: dict[str, Any]) -> None:
    from selfmend import api

    requirements = [Requirement.parse(text) for text in flags.pop("require") or ()]
    result: api.Result = getattr(api, command)(**flags)
    if os.environ.get("RANK", "0") != "0" and command == "train":  # the first process speaks for all
        return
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
