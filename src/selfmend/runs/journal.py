"""Files that survive being cut off: append-only JSON Lines, and whole files that appear at once."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import MISSING, fields
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

from pydantic import TypeAdapter

from selfmend.chat import OPTIONAL
from selfmend.errors import SelfmendError, refuse_later
from selfmend.files.writing import needing_room, write_whole

Entry = TypeVar("Entry")


class Journal(Generic[Entry]):
    """A last line with no line end was torn by a crash. It is ignored, and the next entry replaces it."""

    def __init__(self, path: Path, entry_type: type[Entry]) -> None:
        self.entries: list[Entry] = []
        self._path = path
        self._whole_bytes = 0
        self._file: BinaryIO | None = None
        if path.exists():
            self._read(TypeAdapter(entry_type))

    def _read(self, adapter: TypeAdapter[Entry]) -> None:
        with self._path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                try:
                    self.entries += [adapter.validate_python(json.loads(line))] if line.strip() else []
                except ValueError:
                    raise SelfmendError(
                        f"{self._path}, line {number} is damaged. Restore or delete it."
                    ) from None
                self._whole_bytes += len(line)

    def append(self, entry: Entry) -> None:
        line = f"{as_json(entry)}\n".encode()
        with needing_room(self._path):
            if self._file is None:
                self._file = self._path.open("ab")
                self._file.truncate(self._whole_bytes)
            try:
                self._file.write(line)
                self._file.flush()
            except OSError:
                self.close()  # so that the next entry, if there is room for it, replaces this torn one
                raise
        self._whole_bytes += len(line)
        self.entries.append(entry)

    def close(self) -> None:
        if self._file:
            file, self._file = self._file, None
            file.close()


def write_journal(path: Path, entries: Iterable[Any]) -> None:
    """Write all of a journal's entries at once, in place of any that it had."""
    write_whole(path, "".join(f"{as_json(entry)}\n" for entry in entries))


@contextmanager
def stored_json(
    path: Path, known_format: int | None = None, *, damaged: str = ""
) -> Iterator[dict[str, Any]]:
    """Read a JSON object that selfmend wrote. A fault that the block finds in it also counts as damage."""
    try:
        stored = {**json.loads(path.read_text(encoding="utf-8"))}
        if known_format:
            refuse_later(path, stored["format"], known_format)
        yield stored
    except (FileNotFoundError, NotADirectoryError, LookupError, TypeError, ValueError):
        raise SelfmendError(damaged or f"{path} is damaged. Restore it from a copy.") from None


def as_json(value: Any) -> str:
    """Return one line of ASCII, which holds any text that a model can write. Dataclasses become objects."""
    return json.dumps(value, default=_stored_fields)


def _stored_fields(value: Any) -> dict[str, Any]:
    kind: type = type(value)
    return {name: own for name, omitted in _layout(kind) if (own := getattr(value, name)) != omitted}


@cache
def _layout(kind: Any) -> list[tuple[str, Any]]:
    """List a class's fields, each with the value at which it is not stored."""
    return [(field.name, field.default if field.metadata == OPTIONAL else MISSING) for field in fields(kind)]
