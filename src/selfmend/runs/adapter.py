"""What a run keeps beside an adapter's PEFT files."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from selfmend.errors import SelfmendError
from selfmend.runs.journal import as_json, write_whole
from selfmend.trace import MARKUP_VERSION

_FILE = "selfmend.json"
_FORMAT = 1


@dataclass(frozen=True)
class TrainingLog:
    recipe: str
    examples: int
    tokens: int
    learning_rate: float
    hardware: str
    losses: list[tuple[int, float]]  # by the tokens seen
    format: int = _FORMAT
    markup: int = MARKUP_VERSION

    def save(self, adapter: Path) -> None:
        write_whole(adapter / _FILE, as_json(self) + "\n")

    @classmethod
    def load(cls, adapter: Path) -> "TrainingLog | None":
        if not (adapter / _FILE).exists():
            return None
        try:
            return TypeAdapter(cls).validate_python(json.loads((adapter / _FILE).read_text(encoding="utf-8")))
        except ValueError:
            raise SelfmendError(f"{adapter / _FILE} is damaged. Restore it from a copy.") from None
