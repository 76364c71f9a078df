"""Call a command's function in `selfmend.api`, show its result and check --require."""

from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from selfmend.api import Result


def run_command(command: str, flags: dict[str, Any]) -> "Result":
    from selfmend.cli.gate import Requirement
    from selfmend.cli.metric_names import check_metric_name

    requirements = [Requirement.parse(text) for text in flags.pop("require", None) or ()]
    for requirement in requirements:
        check_metric_name(requirement.metric, command, flags)
    from selfmend import api

    result: Result = getattr(api, command)(**flags)
    result.show()
    if flags.get("dry_run"):
        return result
    if requirements and not result.complete:
        print("Not met: an unfinished run meets no requirement.")
        raise typer.Exit(1)
    checks = [requirement.check(result.metrics) for requirement in requirements]
    for _, line in checks:
        print(line)
    if not all(holds for holds, _ in checks):
        raise typer.Exit(1)
    return result
