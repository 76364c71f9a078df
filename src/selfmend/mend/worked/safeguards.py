"""What every recipe for worked solutions trains under: an anchor, and a check of each checkpoint."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, takewhile
from statistics import fmean

from selfmend.models.rendering import Example
from selfmend.records.examples import ExampleWriter, size, up_to
from selfmend.records.recipes import Recipe
from selfmend.tasks.everyday.ordinary import follow_ups
from selfmend.tasks.planting import plant
from selfmend.tasks.problem import Problem, Step
from selfmend.trace import Span, Trace, TraceWriter
from selfmend.training.lora import Trainer
from selfmend.training.loss import Lesson

_ANCHOR_SHARE = 0.08  # of a stage's tokens, and on top of them
_ANCHOR_WEIGHT = 2.0
_NEARLY_ALL, _NEARLY_NONE = 0.9, 0.1
_FLAG_OPENING = len("<Found")


def with_anchor(examples: Sequence[Example], writer: ExampleWriter) -> list[Lesson]:
    """Spread built-in ordinary replies through the examples. The model should predict them as it did."""
    replies = []
    for turn in follow_ups("training"):
        question, reply, _ = turn.messages
        asked = replace(turn, messages=(question,))
        example = writer.example(asked, Trace(reply.content, (Span("answer", 0, len(reply.content)),)))
        if len(example.tokens) <= writer.context_length:
            replies.append(Example(example.tokens, [_ANCHOR_WEIGHT * each for each in example.weights]))
    random.Random(f"anchor {writer.seed} {len(examples)}").shuffle(replies)
    anchored = up_to(cycle(replies), round(_ANCHOR_SHARE * size(examples)))
    places = {number * len(examples) // len(anchored): each for number, each in enumerate(anchored)}
    return [Lesson([each], [places[n]] if n in places else []) for n, each in enumerate(examples)]


def likelihood(examples: Sequence[Example], trainer: Trainer) -> float:
    return sum(trainer.log_probabilities(examples))


class FlagCheck:
    """Finds a checkpoint whose flags say nothing, on the first step of each problem that takes an error."""

    def __init__(self, recipe: Recipe, problems: Sequence[Problem], writer: ExampleWriter) -> None:
        self._recipe, self._writer = recipe, writer
        self._after_right: list[Example] = []
        self._after_wrong: list[Example] = []
        for problem in problems:
            steps = problem.steps[:-1]
            before = list(takewhile(lambda step: not step.claim, steps))
            for step in steps[len(before) : len(before) + 1]:
                wrong = plant(step, random.Random(f"flag check {problem.id}"))
                self._after_right += self._flagging(problem, before, step, step)
                self._after_wrong += self._flagging(problem, before, step, wrong)

    def __call__(self, trainer: Trainer) -> str:
        """Say what is wrong with the checkpoint, if anything."""
        if not (self._after_right and self._after_wrong):
            return ""
        right, wrong = (
            fmean(map(math.exp, trainer.log_probabilities(examples)))
            for examples in (self._after_right, self._after_wrong)
        )
        if right > _NEARLY_ALL:
            return "flags nearly every right step"
        return "flags nearly no wrong step" if wrong < _NEARLY_NONE else ""

    def _flagging(self, problem: Problem, before: Sequence[Step], step: Step, written: Step) -> list[Example]:
        """Write a record that retracts `written`. Only the tokens that decide on the flag have weight."""
        assert step.claim is not None
        writer = TraceWriter()
        for earlier in before:
            writer.write("step", earlier.text, gap=earlier.gap)
        self._recipe.write_step(writer, step, step.claim.evidence, written)
        trace = writer.finish()
        if not (flag := next((span for span in trace.spans if span.kind == "flag"), None)):
            return []
        has_check = any(span.kind == "check" for span in trace.spans)
        start = max(0, trace.text.rfind("different", 0, flag.start)) if has_check else flag.start
        end = flag.start + _FLAG_OPENING
        spans = Span("step", 0, start, 0), Span("flag", start, end), Span("step", end, len(trace.text), 0)
        example = self._writer.example(problem, Trace(trace.text, spans))
        first = example.weights.index(1)
        length = example.weights.index(0, first)
        fits = length <= self._writer.context_length
        return [Example(example.tokens[:length], example.weights[:length])] if fits else []
