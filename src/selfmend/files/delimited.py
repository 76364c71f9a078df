"""CSV and TSV, with whichever separator the file was saved with."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from selfmend.errors import SelfmendError
from selfmend.files import limits
from selfmend.files.row import OnBad, Row
from selfmend.files.table import HEADER_WITHIN, Line, find_header, table_rows

_SEPARATORS = ",\t;|"
_LINE = re.compile(r".*\n|.+")


def delimited_rows(text: str, name: str, expected: frozenset[str], on_bad: OnBad) -> list[Row]:
    csv.field_size_limit(limits.MAX_ROW_CHARACTERS)  # the default is shorter than a long reply
    limits.check_cells(name, max(map(text.count, _SEPARATORS)))
    separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate, expected))
    lines = limits.within_rows(name, _lines(text, name, separator, strict=True), spare=HEADER_WITHIN)
    return table_rows(lines, expected, separator, on_bad)


def _fit(text: str, separator: str, expected: frozenset[str]) -> tuple[int, int]:
    """Judged by the header first: csv.Sniffer is misled by titles and by the commas of prose."""
    try:
        lines = list(islice(_lines(text, "", separator, strict=False), HEADER_WITHIN))
    except SelfmendError:  # under the wrong separator, a quote may swallow the file
        return 0, 0
    header = lines[find_header(lines, expected)] if lines else Line("", [])
    if len(header.filled) < 2:
        return 0, 0
    return header.matches(expected), sum(len(line.cells) == len(header.cells) for line in lines)


def _lines(text: str, name: str, separator: str, *, strict: bool) -> Iterator[Line]:
    lines = (line[0] for line in _LINE.finditer(text))  # StringIO would copy it, at four bytes a letter
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Line(f"{name}, line {number}", cells)
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise SelfmendError(
                f"{name}, line {number}: a value {limits.too_long()}. Close its quotes, or remove the row."
            ) from error
        raise SelfmendError(
            f"{name}, line {number}: a quoted value does not end where its cell does. "
            'Put the whole value in double quotes, and write each quote inside it twice ("").'
        ) from error
