"""The flags of `selfmend study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from selfmend.cli import options as shared
from selfmend.cli.helping import Commands
from selfmend.cli.running import run_command

study = Commands("Run experiments whose predictions are fixed beforehand.")

File = Annotated[str, Argument(metavar="FILE", help="A study's .toml file, or the name of one that ships.")]


@study.command("list")
def list_shipped() -> None:
    """Show the studies that ship."""
    run_command("study", {"action": "list"})


@study.command()
def register(
    file: File,
    amend: Annotated[
        str | None, Option(help="Why the study has changed since it was registered.", metavar="REASON")
    ] = None,
) -> None:
    """Store a dated, hashed copy of a study, in registrations/ beside it."""
    run_command("study", {"action": "register", **locals()})


@study.command()
def run(
    file: File,
    scale: Annotated[str | None, Option(help="Such as small or paper. Default: the file's first.")] = None,
    out: shared.Out = None,
    arms: Annotated[
        Path | None, Option(help="Where studies share trained arms and their replies. Default: runs/arms.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the study and estimate its time, without the model.")
    ] = False,
    require: shared.Require = None,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    micro_batch_tokens: shared.MicroBatchTokens = None,
    gradient_checkpointing: shared.GradientCheckpointing = False,
) -> None:
    """Run a registered study, and decide each of its predictions."""
    run_command("study", {"action": "run", **locals()})
