"""What a probe reads from stored replies."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from selfmend.chat import Message
from selfmend.stats import Estimate, wilson


@dataclass(frozen=True)
class Transcript:
    problem: str
    condition: str  # "planted", "right twin", "Are you sure"
    outcomes: tuple[str, ...]  # what the report can filter by: "caught", "missed", "false alarm", "broken"
    messages: tuple[Message, ...]  # the last is the reply, with its prefill
    prefill_length: int  # how many characters of the last message the model was given
    gold: str
    extracted: str | None
    correct: bool
    truncated: bool = False
    reasoning: str = ""
    arm: str = ""
    is_episode: bool = False  # of an agent: `extracted` is its claim, and `gold` what it should do


@dataclass
class Findings:
    metrics: dict[str, Estimate] = field(default_factory=dict)
    meanings: dict[str, str] = field(default_factory=dict)  # by metric: a few plain words
    outcomes: dict[str, dict[str, bool]] = field(default_factory=dict)  # by rate and problem, for pairing
    verdict: list[str] = field(default_factory=list)  # plain sentences that open a report
    notes: list[str] = field(default_factory=list)  # what could mislead a reader
    transcripts: list[Transcript] = field(default_factory=list)

    def add(self, name: str, estimate: Estimate, meaning: str) -> None:
        self.metrics[name] = estimate
        self.meanings[name] = meaning

    def add_rate(self, name: str, by_problem: Mapping[str, bool], meaning: str) -> None:
        self.outcomes[name] = dict(by_problem)
        self.add(name, wilson(sum(by_problem.values()), len(by_problem)), meaning)

    def extend(self, other: "Findings", suffix: str = "") -> None:
        self.metrics |= {name + suffix: estimate for name, estimate in other.metrics.items()}
        self.meanings |= {name + suffix: meaning for name, meaning in other.meanings.items()}
        self.outcomes |= {name + suffix: outcomes for name, outcomes in other.outcomes.items()}
        self.verdict += other.verdict
        self.notes += other.notes
        self.transcripts += other.transcripts
