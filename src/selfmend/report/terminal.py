"""A report in short, for the terminal."""

from collections import Counter

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from selfmend.report.content import Report, Table
from selfmend.report.text import Figure, figures, printable

_ARM_STYLES = {"base": "bold", "control": "bold yellow", "mended": "bold cyan"}
_GAP = 2
_NARROWEST_MEANING = 14


def print_summary(report: Report, console: Console) -> None:
    for index, sentence in enumerate(report.verdict):
        console.print(_plain(sentence, console, "bold" if index == 0 else ""))
    tables = [table for table in report.tables if table.in_terminal]
    for table in tables:
        console.print()
        console.print(_plain(table.title, console, "bold"))
        console.print(_grid(table, console))
        if table.caption:
            console.print(_plain(table.caption, console, "dim"))
    if tables:
        console.print(Text("Under each value is its 95% interval; n counts the items.", "dim"))
    if report.notes:
        notes = rich.table.Table.grid(
            rich.table.Column(no_wrap=True), rich.table.Column(overflow="fold"), padding=(0, 1)
        )
        for note in report.notes:
            notes.add_row(Text("Note:", "yellow"), _plain(note, console))
        console.print()
        console.print(notes)
    if report.next_command:
        console.print()
        # Unbroken, so that it can be copied.
        console.print(Text("Next: ") + _plain(report.next_command, console, "bold"), soft_wrap=True)


def _plain(text: str, console: Console, style: str = "") -> Text:
    """Rich reads markup and emoji codes in a string, but not in a Text."""
    return Text(printable(text).encode(console.encoding, "replace").decode(console.encoding), style)


def _grid(table: Table, console: Console) -> rich.table.Table:
    rows = [figures(row.cells) for row in table.rows]
    widths = [
        max([min(len(name), 12), *(_width(row[index]) for row in rows if index < len(row))])
        for index, name in enumerate(table.columns)
    ]
    # When they cannot all have their width, folding every column loses nothing; cropping would.
    fits = sum(widths) + _GAP * len(widths) + _NARROWEST_MEANING <= console.width
    grid = rich.table.Table(box=rich.box.HORIZONTALS, padding=(0, 0, 0, _GAP - 1), pad_edge=False)
    grid.show_edge, grid.show_lines, grid.border_style = False, True, "dim"
    grid.add_column(overflow="fold")
    for name, width in zip(table.columns, widths, strict=True):
        header = _plain(name, console, _ARM_STYLES.get(name, "bold"))
        grid.add_column(header, overflow="fold", width=width if fits else None)
    uses = Counter(row.meaning for row in table.rows)
    for row, cells in zip(table.rows, rows, strict=True):
        label = _plain(row.meaning or row.metric, console)
        if row.meaning and uses[row.meaning] > 1:
            label += _plain(f" ({row.metric})", console, "dim")
        grid.add_row(label, *map(_cell, cells))
    return grid


def _cell(cell: Figure | None) -> Text:
    if cell is None:
        return Text("-", "dim")
    if not cell.defined:
        return Text.assemble(cell.value, (f"\n{cell.count}", "dim"))
    return Text.assemble((cell.value, "bold"), (f" {cell.count}\n{cell.interval}", "dim"))


def _width(cell: Figure | None) -> int:
    return max(map(len, _cell(cell).plain.splitlines()))
