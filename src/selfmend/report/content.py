"""What a report says, apart from how it looks. Every string here is plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from selfmend.runs.findings import Transcript
from selfmend.stats import Estimate


@dataclass(frozen=True)
class Row:
    metric: str  # its name in summary.json, less the arm
    meaning: str
    cells: Sequence[Estimate | None]  # one per column; None where it does not apply


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""
    in_terminal: bool = False


@dataclass(frozen=True)
class RateChart:
    """Rates between 0 and 1 with their intervals."""

    title: str
    groups: Mapping[str, Mapping[str, Estimate]]  # by group, then by series


@dataclass(frozen=True)
class LineChart:
    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Sequence[tuple[float, float]]]
    points: Mapping[str, tuple[float, Estimate]] = field(default_factory=dict)  # x, and y with its interval


@dataclass(frozen=True)
class Picture:
    """A figure of a kind of its own: assets/KIND.html draws `data`, and assets/KIND.css styles it."""

    title: str
    kind: str
    data: object
    caption: str = ""


@dataclass(frozen=True)
class Report:
    title: str
    verdict: Sequence[str]  # the first sentence is the headline
    tables: Sequence[Table]
    charts: Sequence[RateChart | LineChart] = ()
    notes: Sequence[str] = ()
    transcripts: Sequence[Transcript] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    next_command: str = ""
    pictures: Sequence[Picture] = ()
