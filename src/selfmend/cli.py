"""The `selfmend` command, built from the registry. Nothing slow is imported until a command runs."""

import gc
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any, get_origin

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from selfmend.commands import COMMANDS, STORED, Command, load
from selfmend.errors import SelfmendError
from selfmend.options import REQUIRED, Option, Options
from selfmend.runs.option_groups import COST, GRADING, LOCAL, PROBLEMS, REPLIES, SERVER, GateOptions

_NOT_MET, _BAD_INPUT, _INTERRUPTED = 1, 2, 130
_WIDEST_HELP = 110
_OWN_SECTIONS = "the sections that only this command has"
_SECTION_ORDER = ("Arguments", PROBLEMS, "Options", _OWN_SECTIONS, REPLIES, GRADING, SERVER, LOCAL, COST)
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # a run keeps its replies, and Python would walk them again and again


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        build_app(*sys.argv[1:2])()
    except (SelfmendError, OSError) as error:
        # A message may quote a file or a server, whose text must not steer the terminal.
        message = "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in str(error))
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
    except KeyboardInterrupt:  # Typer handles it only once it has built the commands
        sys.exit(_INTERRUPTED)


def build_app(wanted: str = "") -> typer.Typer:
    """Build every command, or to save time only the one that is wanted, if there is such a one."""
    app = _new_group("Find out whether a language model fixes its own mistakes, and teach it to.")
    app.callback()(_global_options)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        command = COMMANDS[name]
        declared, summary = command.settings.declared, command.settings.__doc__ or ""
        chooser = next((field for field, option in declared.items() if option.subcommands), None)
        if chooser is None:
            app.command(name, cls=_Command, help=summary, rich_help_panel=command.section)(_callback(command))
            continue
        group = _new_group(summary)
        for word, text in (declared[chooser].subcommands or {}).items():
            group.command(word, cls=_Command, help=text)(_callback(command, **{chooser: word}))
        app.add_typer(group, name=name, rich_help_panel=command.section)
    app.command("strip", cls=_Command, rich_help_panel=STORED)(_strip)
    return app


def _run(command: Command, flags: dict[str, Any]) -> int:
    """Run a command, show its result and check its gate. Return the exit status."""
    settings = command.settings.given(flags)
    if command.terminal_function and (status := load(command.terminal_function)(settings)) is not None:
        return int(status)
    from selfmend.runs.gate import Gate

    gate = Gate(settings) if isinstance(settings, GateOptions) else None
    result = command.run(settings)
    result.show()
    return 0 if gate is None or flags.get("dry_run") or gate.passes(result) else _NOT_MET


def _callback(command: Command, **subcommand: str) -> Callable[..., None]:
    """Make a function whose signature tells Typer the command's flags."""

    def callback(**flags: Any) -> None:
        raise typer.Exit(_run(command, flags | subcommand))

    parameters = [
        _parameter(command.settings, name, option)
        for name, option in command.settings.declared.items()
        if option.on_command_line
        and name not in subcommand
        and (not option.only or set(option.only) & set(subcommand.values()))
    ]
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _parameter(settings: type[Options], name: str, option: Option) -> inspect.Parameter:
    """Describe an option to Typer. One that is not given arrives as None, whatever its default."""
    default, declared_type = settings.defaults()[name], settings.types()[name]
    repeats = get_origin(declared_type) is tuple
    value_type: Any = settings.value_type(name)
    details: dict[str, Any] = {
        "metavar": option.metavar or (f"<{value_type.__name__}>" if repeats else None),
        "show_default": False,
    }
    if option.is_argument:
        # Python gives one function to all subcommands, so there an argument of only some has a default.
        is_required = default is REQUIRED or bool(option.only)
        info = typer.Argument(... if is_required else None, help=option.help, **details)
    else:
        info = typer.Option(
            ... if default is REQUIRED else None,
            option.flag or settings.flag(name),
            help=option.help + (" Repeatable." if repeats else "") + _default_sentence(option, default),
            rich_help_panel=option.section,
            **details,
        )
    annotation = list[value_type] if repeats else value_type
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=info, annotation=annotation)


def _default_sentence(option: Option, default: Any) -> str:
    if option.default_text:
        return f" Default: {option.default_text}."
    if default is REQUIRED or default is None or default is False or default == ():
        return ""
    values = default if isinstance(default, tuple) else (default,)
    return f" Default: {', '.join(f'{each:g}' if isinstance(each, float) else str(each) for each in values)}."


def _strip() -> None:
    """Copy standard input to standard output without checks, flags and retracted sentences."""
    from selfmend import trace

    text = sys.stdin.buffer.read().decode("utf-8", "surrogateescape")
    sys.stdout.buffer.write(trace.strip(text).encode("utf-8", "surrogateescape"))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"selfmend {version('selfmend')}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    pass


def _new_group(summary: str) -> typer.Typer:
    return typer.Typer(
        cls=_Group,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Typer's own boxes would double the time that --help takes
        context_settings={"max_content_width": _WIDEST_HELP, "help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,  # they can print local variables, keys among them
    )


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = []
        for parameter in self.get_params(ctx):
            section = getattr(parameter, "rich_help_panel", None) or "Options"
            if row := parameter.get_help_record(ctx):
                rows.append(("Arguments" if isinstance(parameter, TyperArgument) else section, row))
        rows.sort(key=lambda row: _SECTION_ORDER.index(row[0] if row[0] in _SECTION_ORDER else _OWN_SECTIONS))
        _write_sections(formatter, rows)


class _Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = (
            (getattr(command, "rich_help_panel", None) or "Commands", (name, command.help or ""))
            for name, command in self.commands.items()
        )
        _write_sections(formatter, rows)


def _write_sections(formatter: Any, rows: Iterable[tuple[str, tuple[str, str]]]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for title, row in rows:
        sections.setdefault(title, []).append(row)
    for title, section in sections.items():
        with formatter.section(title):
            formatter.write_dl(section)
