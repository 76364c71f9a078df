"""Help in plain text, by section. Typer's own boxes would double the time that --help takes."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from typer import Typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

_Function = TypeVar("_Function", bound=Callable[..., Any])
_WIDEST = 110


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = []
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                usual = "Arguments" if isinstance(parameter, TyperArgument) else "Options"
                rows.append((getattr(parameter, "rich_help_panel", None) or usual, row))
        _write_sections(formatter, sorted(rows, key=lambda row: row[0] != "Arguments"))


class _Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        _write_sections(
            formatter,
            (
                (getattr(command, "rich_help_panel", None) or "Commands", (name, command.help or ""))
                for name, command in self.commands.items()
            ),
        )


class Commands(Typer):
    def __init__(self, summary: str) -> None:
        super().__init__(
            cls=_Group,
            help=summary,
            no_args_is_help=True,
            add_completion=False,
            rich_markup_mode=None,
            context_settings={"max_content_width": _WIDEST, "help_option_names": ["-h", "--help"]},
            pretty_exceptions_enable=False,  # they can print local variables, keys among them
        )

    def command(self, name: str | None = None, **options: Any) -> Callable[[_Function], _Function]:
        return super().command(name, cls=_Command, **options)


def _write_sections(formatter: Any, rows: Iterable[tuple[str, tuple[str, str]]]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for title, row in rows:
        sections.setdefault(title, []).append(row)
    for title, section in sections.items():
        with formatter.section(title):
            formatter.write_dl(section)
