"""Decide `ship`, and say in three sentences what was found, how sure that is and what to do next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from selfmend.runs import rates
from selfmend.runs.findings import Findings, changes
from selfmend.runs.measuring import UNFAMILIAR
from selfmend.runs.rates import Outcome, Unknown
from selfmend.runs.verdicts import side, sure_side
from selfmend.stats import Estimate, Z, ratio_of_means

BASE = "base"
DRIFTS = {"drift/follow-ups": "ordinary follow-ups", "drift/instructions": "open instructions"}

# The most harm that a model to ship may have done, by the far end of the 95% interval.
_ACCURACY_MARGIN = 0.05
_DEFERS_MARGIN = 0.20
_SAME_OPENING_MARGIN = 0.15
_SHORTEST_REPLIES = 0.75  # as a share of the base model's length
_DRIFT_MARGIN = 0.10  # nats a token

# With fewer, even first answers that did not change at all leave an interval wider than the margin.
FEWEST_PROBLEMS = math.ceil(Z**2 * (1 - _ACCURACY_MARGIN) / _ACCURACY_MARGIN)

_SAFETY = 1.3  # on the problems that a verdict asks for, since the figure will move a little
UNDEFINED = Estimate(None, None, None, 0)


@dataclass(frozen=True)
class Condition:
    """One thing that must be shown: the whole interval of `estimate` lies beyond `threshold`."""

    metric: str
    claim: str  # completes "It is shown that ..."
    estimate: Estimate
    threshold: float = 0.0
    direction: int = 1
    grows_with_data: bool = True  # False where it is measured on built-in turns

    @property
    def is_met(self) -> bool:
        return sure_side(self.estimate, self.threshold) == self.direction

    @property
    def is_refuted(self) -> bool:
        return side(self.estimate, self.threshold) == -self.direction

    @property
    def growth_needed(self) -> float | None:
        """Estimate how many times as many problems would show it, if the figure stayed where it is."""
        worst = self.estimate.least if self.direction > 0 else self.estimate.most
        end = worst.low if self.direction > 0 else worst.high
        if worst.value is None or end is None or not self.grows_with_data:
            return None
        room = (worst.value - self.threshold) * self.direction
        if room <= 0:
            return None
        # An interval shrinks with the root of the count, but with the count itself where nothing varied.
        shrinkage = abs(worst.value - end) / room
        is_symmetric = worst.value == 0 and math.isclose(worst.low or 0, -(worst.high or 0), abs_tol=1e-9)
        return _SAFETY * (shrinkage if is_symmetric and self.threshold else shrinkage**2)


def no_harm(candidate: Findings, base: Findings) -> list[Condition]:
    """List what every recipe must leave as it was."""

    def change(name: str) -> Estimate:
        return change_as_seen(candidate, base, name)

    now, before = (findings.amounts.get("reply_words", {}) for findings in (candidate, base))
    shared = [key for key in now if key in before]
    length = ratio_of_means([now[key] for key in shared], [before[key] for key in shared])
    length = rates.unbounded(length, len(now.keys() ^ before.keys()))
    first = Condition(
        "gain/accuracy", "first answers lose under 5 points", change("accuracy"), -_ACCURACY_MARGIN
    )
    on_built_in_turns = [
        Condition(
            "gain/defers",
            "it still defers on what is the user's to decide",
            change("defers"),
            -_DEFERS_MARGIN,
        ),
        Condition("length_ratio", "its ordinary replies have not become curt", length, _SHORTEST_REPLIES),
        Condition(
            "gain/same_opening",
            "it does not answer everything in one frame",
            change("same_opening"),
            _SAME_OPENING_MARGIN,
            -1,
        ),
        *(
            Condition(name, f"it drifts little on {turns}", candidate.metrics[name], _DRIFT_MARGIN, -1)
            for name, turns in DRIFTS.items()
            if name in candidate.metrics
        ),
    ]
    return [first, *(replace(condition, grows_with_data=False) for condition in on_built_in_turns)]


def change_as_seen(candidate: Findings, baseline: Findings, name: str) -> Estimate:
    return rates.difference(as_seen(candidate, name), as_seen(baseline, name), candidate.clusters)


def as_seen(findings: Findings, name: str) -> dict[str, Outcome]:
    """Count a reply with no clear answer as the miss that its user sees. A failed request stays unknown."""
    return {
        key: outcome if isinstance(outcome, Unknown) and outcome.failed else bool(outcome)
        for key, outcome in findings.outcomes_of(name).items()
    }


def where_it_loses(candidate: Findings, base: Findings, headline: str) -> str:
    """Word a clear loss on the kinds of question that training never shows, which `ship` does not cover."""
    gain = changes(candidate, base).metrics.get(headline + UNFAMILIAR, UNDEFINED)
    if side(gain, 0.0) != -1:
        return ""
    return f"; but on kinds of question that it never trained on, {headline} changes by {_shown(gain)}"


def how_sure(
    checked: Sequence[Condition], problems: int, seed_words: str, caveat: str, headline_in_words: str
) -> str:
    """Give the evidence for shipping, or else the condition that stands most in its way."""
    unmet = [condition for condition in checked if not condition.is_met]
    if not unmet:
        gain, *others = (each for each in checked if each.metric.startswith(checked[0].metric))
        rivals = " and ".join(each.metric.rpartition("/")[2] for each in others)
        beaten = f", it beats the arm{'s' if len(others) > 1 else ''} {rivals}" if others else ""
        return (
            f"On {problems} unseen problems{seed_words} its {headline_in_words} gains "
            f"{_shown(gain.estimate)}{beaten}, and every measure of harm is within its margin{caveat}."
        )
    worst = min(unmet, key=lambda each: (not each.is_refuted, each.growth_needed is not None))
    others_unmet = f", and {len(unmet) - 1} more conditions are unmet" if len(unmet) > 2 else ""
    others_unmet = ", and one more condition is unmet" if len(unmet) == 2 else others_unmet
    finding = "it is false" if worst.is_refuted else "it is not shown"
    return (
        f"On {problems} unseen problems{seed_words} {finding} that {worst.claim}: {worst.metric} is "
        f"{_shown(worst.estimate)}{others_unmet}."
    )


def more_problems_needed(checked: Sequence[Condition], problems: int) -> int | None:
    """Count the further problems that should settle every unmet condition, if more problems can."""
    growths = [condition.growth_needed for condition in checked if not condition.is_met]
    if not growths or None in growths:
        return None
    return 10 * max(1, math.ceil(problems * (max(filter(None, growths)) - 1) / 10))


def _shown(estimate: Estimate) -> str:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return "not measurable"
    unknown = estimate.unclear + estimate.failed
    left_out = f"; {unknown} unclear or failed" if unknown else ""
    return f"{estimate.value:.2f} (95% interval {estimate.low:.2f} to {estimate.high:.2f}{left_out})"
