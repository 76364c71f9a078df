"""The flags of `selfmend explain`."""

import typer

explain = typer.Typer(help="Look inside a model.", no_args_is_help=True)
