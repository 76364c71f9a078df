"""Each command passes its flags to the function of the same name in `selfmend.api`."""

from typing import Annotated

import typer

from selfmend.cli.audit import audit
from selfmend.cli.explain import explain
from selfmend.cli.export import export
from selfmend.cli.faults import faults
from selfmend.cli.helping import Commands
from selfmend.cli.lint import lint
from selfmend.cli.mend import mend
from selfmend.cli.records import records
from selfmend.cli.repair import repair
from selfmend.cli.serve import serve
from selfmend.cli.stored import compare, grade, report, strip
from selfmend.cli.study import study
from selfmend.cli.train import train

app = Commands("Find out whether a language model fixes its own mistakes, and teach it to.")
_MEASURE, _TEACH, _RUN_TIME, _STORED = "Measure", "Teach", "At run time", "Without a model"
app.command(rich_help_panel=_MEASURE)(audit)
app.add_typer(explain, name="explain", rich_help_panel=_MEASURE)
app.command(rich_help_panel=_TEACH)(mend)
app.command(rich_help_panel=_TEACH)(records)
app.command(rich_help_panel=_TEACH)(lint)
app.command(rich_help_panel=_TEACH)(train)
app.command(rich_help_panel=_TEACH)(export)
app.add_typer(study, name="study", rich_help_panel=_TEACH)
app.command(rich_help_panel=_RUN_TIME)(repair)
app.command(rich_help_panel=_RUN_TIME)(serve)
app.command(rich_help_panel=_RUN_TIME)(faults)
app.command(rich_help_panel=_STORED)(report)
app.command(rich_help_panel=_STORED)(compare)
app.command(rich_help_panel=_STORED)(grade)
app.command(rich_help_panel=_STORED)(strip)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"selfmend {version('selfmend')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    pass
