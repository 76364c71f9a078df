"""What a run keeps beside an adapter's PEFT files."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from selfmend.chat import OPTIONAL
from selfmend.errors import refuse_later
from selfmend.files.writing import write_whole
from selfmend.runs.journal import as_json, stored_json
from selfmend.trace import MARKUP_VERSION

LOG_FILE = "selfmend.json"
_FORMAT = 1
_WITHOUT_MARKUP = frozenset(("plain", "firm", "balanced", "self-correct"))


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
    fault: str = field(default="", metadata=OPTIONAL)  # that the development split found in every checkpoint

    @property
    def teaches_markup(self) -> bool:
        return not _WITHOUT_MARKUP.issuperset(self.recipe.split("+"))

    def save(self, adapter: Path) -> None:
        write_whole(adapter / LOG_FILE, as_json(self) + "\n")

    @classmethod
    def load(cls, adapter: Path) -> "TrainingLog | None":
        path = adapter / LOG_FILE
        if not path.exists():
            return None
        with stored_json(path, _FORMAT) as stored:
            refuse_later(path, stored["markup"], MARKUP_VERSION, "markup")
            return TypeAdapter(cls).validate_python(stored)
