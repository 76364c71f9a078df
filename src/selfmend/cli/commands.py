"""Each command passes its flags to the function of the same name in `selfmend.api`."""

import typer

from selfmend.cli.audit import audit
from selfmend.cli.explain import explain
from selfmend.cli.export import export
from selfmend.cli.faults import faults
from selfmend.cli.lint import lint
from selfmend.cli.mend import mend
from selfmend.cli.records import records
from selfmend.cli.repair import repair
from selfmend.cli.serve import serve
from selfmend.cli.stored import compare, grade, report, strip
from selfmend.cli.train import train

app = typer.Typer(
    help="Find out whether a language model fixes its own mistakes, and teach it to.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, keys among them
)
app.command()(mend)
app.command()(audit)
app.command()(records)
app.command()(lint)
app.command()(export)
app.command()(train)
app.command()(repair)
app.command()(serve)
app.command()(faults)
app.add_typer(explain, name="explain")
app.command()(report)
app.command()(compare)
app.command()(grade)
app.command()(strip)
