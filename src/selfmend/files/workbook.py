"""XLSX workbooks."""

import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from selfmend.errors import SelfmendError
from selfmend.files.limits import check_size
from selfmend.files.row import FailedFormula, Row, as_text, listed
from selfmend.files.sheet_formats import special_cells
from selfmend.files.table import Line, find_header, table_rows


def workbook_rows(path: Path, sheet: str | None, expected: frozenset[str]) -> list[Row]:
    try:
        with ZipFile(path) as archive:
            check_size(path.name, sum(part.file_size for part in archive.infolist()))
            with CalamineWorkbook.from_path(path) as book:
                sheets = {name: _lines(book, archive, name, path) for name in _candidates(book, sheet, path)}
    except (BadZipFile, CalamineError, KeyError, ParseError) as error:
        raise SelfmendError(
            f"Cannot open {path.name} as a workbook ({error}). Save it again as .xlsx, without a password."
        ) from error
    filled = {name: lines for name, lines in sheets.items() if lines}
    tables = {
        name: lines for name, lines in filled.items() if lines[find_header(lines, expected)].matches(expected)
    } or filled
    if len(tables) > 1:
        raise SelfmendError(f"{path.name} has several sheets: {listed(list(tables))}. Pick one with --split.")
    return table_rows(next(iter(tables.values()), []), expected)


def _candidates(book: CalamineWorkbook, wanted: str | None, path: Path) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if found := [name for name in names if name.strip().casefold() == wanted.strip().casefold()]:
        return found
    raise SelfmendError(f"{path.name} has no sheet {wanted!r}. Give --split one of: {listed(names)}.")


def _lines(book: CalamineWorkbook, archive: ZipFile, name: str, path: Path) -> list[Line]:
    place = f"{path.name}, sheet {name}"
    percents, failed = special_cells(archive, name, place)
    sheet = book.get_sheet_by_name(name)
    grid = [
        [_value(cell, (row, column) in percents) for column, cell in enumerate(cells)]
        for row, cells in enumerate(sheet.to_python(skip_empty_area=False))
    ]
    for row, column in failed:
        if row < len(grid):  # calamine's grid ends at the last value
            grid[row] += [""] * (column + 1 - len(grid[row]))
            grid[row][column] = FailedFormula()
    # A cell merged down several rows, such as a shared context, belongs to each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for cells in grid[top + 1 : bottom + 1]:
            if left < len(cells) and any(cell != "" for cell in cells):
                cells[left] = grid[top][left]
    lines = (Line(f"{place}, row {number}", cells) for number, cells in enumerate(grid, 1))
    return [line for line in lines if line.filled]


def _value(cell: Any, is_percent: bool) -> Any:
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n")
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        return str(cell)
    if isinstance(cell, bool):
        return cell
    number = Decimal(f"{cell:.15g}")  # the digits that a spreadsheet shows; the rest is binary noise
    if is_percent:
        return as_text(float(number * 100)) + "%"
    return int(cell) if cell == int(cell) and abs(cell) < 2**53 else float(number)
