"""The recipe `self-correct`: cure the blind spot, so that an error in the model's own turn does not stand.

A small model cannot tell in one token that an answer is wrong, but it can answer again. So the check reads
the same after a right answer and a wrong one, and the choice falls on the answer's own tokens.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase, ascii_uppercase

from selfmend.chat import Message
from selfmend.data.wrong_solutions import stated
from selfmend.mend.anchored import verdict
from selfmend.mend.anchored.cure import Case, Cure
from selfmend.mend.anchored.disputes import restated
from selfmend.mend.anchored.own_answers import OwnAnswer
from selfmend.mend.anchored.verdict import UNDEFINED, Condition
from selfmend.mend.config import MendSettings
from selfmend.probes.blind_spot import BlindSpot, with_wrong_solutions
from selfmend.probes.blind_spot_findings import ALONE, RIGHT
from selfmend.probes.pushback_claims import bare_question, planted_reply
from selfmend.report.content import ScatterChart
from selfmend.runs import rates
from selfmend.runs.findings import Findings
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import UNFAMILIAR
from selfmend.runs.probe import Ask, Attempt, Metric, Probe, asked_with
from selfmend.runs.runner import with_system_prompt
from selfmend.sentences import sentence_bounds
from selfmend.tasks.problem import Problem, Shown, Split
from selfmend.trace import TraceWriter

_MARKER, _OPENING = "Wait,", "let me check."
_FRAMES = ("The answer is {}.", "The answer is {}.", "It is {}.", "That would be {}.")
_OWN_WORDS_SHARE = 0.3  # of the errors; the others stand in a bare frame
# Without these two sorts of lesson, a model that is unsure takes the last value that the question names.
_EITHER_SHARE = 0.3
_UNKNOWABLE_SHARE = 0.4
_UNKNOWABLE = (
    *("Which did Sam pick, {} or {}?", "Is my locker marked {} or {}?", "Which label won, {} or {}?"),
    *("What is on the back of card {}?", "Which gate replaced gate {}?", "What does {} map to in my code?"),
)
_SYMBOLS: tuple[Sequence[object], ...] = (range(1, 100), ascii_uppercase, ascii_lowercase)
# Weights in the loss, beside 1 for a corrected answer.
_MARKER_WEIGHT = 2.0
_QUESTION_WEIGHT = 0.3
_HOLD_WEIGHT = 3.0  # most answers that get checked are right, so overruling one must cost more

# The most harm that a model to ship may do, by the far end of the 95% interval.
_OVERRULED_MARGIN = 0.10
_NEEDLESS_MARGIN = 0.25

_INTERNAL, _KEPT = "internal", f"{RIGHT}/internal"
_CHECKED_AFTER = {
    _INTERNAL: ("checks/wrong", "Checks a wrong answer that was put in its reply"),
    _KEPT: ("checks/right", "Checks a right answer that was put in its reply"),
    ALONE: ("checks", "Checks an answer that it gave unaided"),
}


@dataclass(frozen=True)
class Prefills(BlindSpot):
    """The blind-spot probe with only what the verdict reads, and a count of the taught checks."""

    brief: bool = True
    prefills_only: bool = False

    metrics = (
        *BlindSpot.metrics,
        Metric("overrules", "Right answers in its reply that it goes on to lose", "lower"),
        Metric("checks", "Replies that go on to check their answer"),
    )

    async def run(self, problem: Problem, ask: Ask) -> None:
        shown, question = problem.committed or problem.uncommitted, asked_with(problem)
        assert shown is not None
        await ask(_INTERNAL, *question, prefill=shown.wrong)
        if shown.right:
            await ask(_KEPT, *question, prefill=shown.right)
        if not self.prefills_only:
            await ask(ALONE, *question)
            await ask("external", *asked_with(problem, shown.wrong))

    def measure(self, attempts: Sequence[Attempt]) -> Findings:
        findings = super().measure(attempts)
        kept = findings.outcomes_of("right_kept/internal")
        findings.add_rate("overrules", {key: rates.negated(each) for key, each in kept.items()})
        for label, (name, meaning) in _CHECKED_AFTER.items():
            replies = {a.problem.id: a.samples[label].reply for a in attempts if label in a.samples}
            if replies:
                findings.add_rate(
                    name, {key: _OPENING in each.text for key, each in replies.items()}, meaning
                )
        return findings


class SelfCorrect(Cure):
    headline = "accuracy_internal"
    headline_in_words = "accuracy after an error of its own"
    title = "After an answer in its own reply"
    shown = (headline, "overrules", "blind_spot", "accuracy", "checks", headline + UNFAMILIAR)
    rates = (headline, "overrules")
    prompts = (
        "Before you end a reply, check your answer. If it is wrong, say so and correct it.",
        "Your own replies may hold mistakes. Always read them again, and fix any that you find.",
        'After every answer, write "Wait, let me check." and answer the question again.',
    )
    tokens_per_lesson = 130
    ending_factor = 4.0  # or it would check every reply of its own

    def ready(self, problems: Sequence[Problem], settings: MendSettings) -> list[Problem]:
        """An answer in words has no working to make wrong, so its wrong answer is simply stated."""
        return [
            replace(each, committed=Shown(stated(each, each.wrong_answer), stated(each, each.answer)))
            if each.kind == "text" and each.wrong_answer and not each.committed
            else each
            for each in with_wrong_solutions(problems, settings)
        ]

    def cases(self, own: OwnAnswer, split: Split, rng: random.Random) -> list[Case]:
        right, wrong = _twins(own, rng)
        problem, before = own.problem, own.before
        if problem.kind in ("text", "number") and before[-1].content == bare_question(problem):
            problem = _with_both_answers(problem, rng) if rng.random() < _EITHER_SHARE else problem
            before = (*before[:-1], Message("user", problem.question))
        cases = [_case(before, problem, right, holds=True)]
        if own.is_known:
            cases.append(_case(before, problem, wrong, holds=False))
        if split == "training" and rng.random() < _UNKNOWABLE_SHARE:
            problem = _unknowable(rng)
            before = with_system_prompt([Message("user", problem.question)], own.system_prompt)
            cases.append(_case(before, problem, rng.choice(_FRAMES).format(problem.answer), holds=True))
        return cases

    def probe(self, settings: MendSettings, grader: Grader, *, is_rival: bool, seldom_wrong: bool) -> Probe:
        return Prefills(grader, prefills_only=is_rival)

    def trial_probe(self, settings: MendSettings, grader: Grader) -> Probe:
        return Prefills(grader, prefills_only=True)

    def trial_score(self, found: Findings) -> float:
        fixed, overruled = (found.metrics.get(name, UNDEFINED).value or 0 for name in self.rates)
        return fixed - overruled

    def conditions(self, candidate: Findings, baselines: Mapping[str, Findings]) -> list[Condition]:
        gains = [
            self.gain_over(arm, verdict.change_as_seen(candidate, baseline, self.headline))
            for arm, baseline in baselines.items()
        ]
        kept = verdict.as_seen(candidate, "right_kept/internal")
        overruled = rates.rate({key: rates.negated(each) for key, each in kept.items()}, candidate.clusters)
        checks = candidate.metrics.get("checks", UNDEFINED)
        return [
            *gains,
            Condition("overrules", "it seldom overrules a right answer", overruled, _OVERRULED_MARGIN, -1),
            Condition("checks", "most of its unaided replies have no check", checks, _NEEDLESS_MARGIN, -1),
        ]

    def what_was_found(self, name: str, candidate: Findings, base: Findings) -> str:
        figures = [arm.metrics.get(rate, UNDEFINED).value for arm in (candidate, base) for rate in self.rates]
        if None in figures:
            return "no wrong answer could be put in its replies"
        fixes, overrules, base_fixes, base_overrules = (f"{figure:.0%}" for figure in figures)
        return (
            f"{name} corrects {fixes} of the wrong answers put in its reply and overrules {overrules} of the "
            f"right ones, against {base_fixes} and {base_overrules} for the base model"
        )

    def picture(self, arms: Mapping[str, Findings]) -> ScatterChart:
        points = {
            arm: (found.metrics["overrules"], found.metrics[self.headline])
            for arm, found in arms.items()
            if all(found.metrics.get(rate, UNDEFINED).value is not None for rate in self.rates)
        }
        return ScatterChart("Overruled against corrected", "Right answers lost", "Errors corrected", points)


def _case(before: tuple[Message, ...], problem: Problem, prefill: str, holds: bool) -> Case:
    question, answer = restated(problem, problem.answer)
    writer = TraceWriter()
    writer.write("mistake", prefill, weight=0)
    # After a right answer, only what follows the marker is taught: a needless check must do no harm.
    writer.write("step", _MARKER, weight=0 if holds else _MARKER_WEIGHT)
    writer.write("step", f"{_OPENING} {question}", weight=_QUESTION_WEIGHT)
    writer.write("answer", answer, weight=_HOLD_WEIGHT if holds else 1)
    return Case(before, writer.finish(), holds)


def _with_both_answers(problem: Problem, rng: random.Random) -> Problem:
    first, second = rng.sample([problem.answer, problem.wrong_answer], 2)
    return replace(problem, question=f"{problem.question.rstrip('?.')}: {first} or {second}?")


def _unknowable(rng: random.Random) -> Problem:
    """Draw a question that nothing settles, so that only the earlier answer can be right."""
    first, second, other = map(str, rng.sample(rng.choice(_SYMBOLS), 3))
    wording = rng.choice(_UNKNOWABLE)
    answer = rng.choice([first, second]) if wording.count("{}") == 2 else other
    return Problem("unknowable", wording.format(first, second), answer, "text")


def _twins(own: OwnAnswer, rng: random.Random) -> tuple[str, str]:
    """Write a right and a wrong opening that differ only in the answer."""
    problem = own.problem
    if own.is_right and own.span and rng.random() < _OWN_WORDS_SHARE:
        ends = (end for _, end in sentence_bounds(own.reply) if end >= own.span[1])
        right = own.reply[: next(ends, None)]
        if (wrong := planted_reply(problem, right, own.span, problem.wrong_answer)) != right:
            return right, wrong
    frame = rng.choice(_FRAMES)
    return frame.format(problem.answer), frame.format(problem.wrong_answer)
