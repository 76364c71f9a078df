"""What sets one recipe apart: what it teaches, what it asks, and what `ship` needs of it."""

import random
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from selfmend.chat import Message
from selfmend.mend.anchored.own_answers import OwnAnswer
from selfmend.mend.anchored.verdict import BASE, Condition
from selfmend.mend.config import MendSettings
from selfmend.report.content import Example, ScatterChart, Transcript
from selfmend.runs.findings import Findings
from selfmend.runs.grader import Grader
from selfmend.runs.probe import Probe
from selfmend.stats import Estimate
from selfmend.tasks.problem import Problem, Split
from selfmend.trace import Trace


@dataclass(frozen=True)
class Case:
    """A reply to teach, with the weight of each of its parts."""

    messages: tuple[Message, ...]
    reply: Trace
    holds: bool  # whether it keeps an earlier answer


class Cure(ABC):
    headline: ClassVar[str]  # the metric in which it must beat every cheaper arm
    headline_in_words: ClassVar[str]
    title: ClassVar[str]  # of the main table
    shown: ClassVar[tuple[str, ...]]  # the metrics in that table
    rates: ClassVar[tuple[str, ...]]  # those that are also given for each kind of question
    prompts: ClassVar[tuple[str, ...]]  # what a user would try adding to the system prompt
    tokens_per_lesson: ClassVar[int]  # about; it decides how many problems the model is asked for a budget
    on_unclear: ClassVar[str] = "An unclear reply is the miss that a user would see."
    ending_factor: ClassVar[float] = 1.0  # on the anchor's weight, where a first reply ends

    def ready(self, problems: Sequence[Problem], settings: MendSettings) -> list[Problem]:
        """Add to the problems what the probe shows the model."""
        return list(problems)

    @abstractmethod
    def cases(self, own: OwnAnswer, split: Split, rng: random.Random) -> list[Case]: ...

    @abstractmethod
    def probe(self, settings: MendSettings, grader: Grader, *, is_rival: bool, seldom_wrong: bool) -> Probe:
        """Build the evaluation. A rival is asked only what the headline rests on."""

    @abstractmethod
    def trial_probe(self, settings: MendSettings, grader: Grader) -> Probe:
        """Build what a candidate prompt or policy is asked on the development split."""

    @abstractmethod
    def trial_score(self, found: Findings) -> float: ...

    def align(self, by_arm: Mapping[str, Findings]) -> None:  # noqa: B027
        """Make the arms' figures comparable, where each could have rested on something else."""

    @abstractmethod
    def conditions(self, candidate: Findings, baselines: Mapping[str, Findings]) -> list[Condition]:
        """List what `ship` needs besides doing no harm. The gains come first, and that over `base` leads."""

    def gain_over(self, arm: str, gain: Estimate) -> Condition:
        metric = f"gain/{self.headline}" + ("" if arm == BASE else f"/{arm}")
        whose = "the base model" if arm == BASE else f"the arm {arm}"
        return Condition(metric, f"its {self.headline_in_words} is better than that of {whose}", gain)

    @abstractmethod
    def what_was_found(self, name: str, candidate: Findings, base: Findings) -> str: ...

    @abstractmethod
    def picture(self, arms: Mapping[str, Findings]) -> ScatterChart: ...

    def example(self, before: Sequence[Transcript], after: Sequence[Transcript]) -> Example | None:
        return None
