"""Rows from users' files and from the hub."""

from selfmend.files.reader import read_rows
from selfmend.files.row import Row, as_text, column_key, listed

__all__ = ["Row", "as_text", "column_key", "listed", "read_rows"]
