"""Train an adapter on a recipe's cases, with the anchor on, and choose its checkpoint and scale."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from statistics import fmean

from selfmend.chat import Message
from selfmend.mend.anchored.arms import cure_of
from selfmend.mend.anchored.own_answers import OwnAnswer
from selfmend.mend.config import MendSettings
from selfmend.models.rendering import Example, Renderer
from selfmend.runs.sample import Sample
from selfmend.trace import Span, Trace
from selfmend.training.adapter import Training
from selfmend.training.lora import Trainer
from selfmend.training.loss import Lesson

LEARNING_RATE_TIMES_WIDTH = 1.92  # above the usual, since whitening damps most of a step
TOP_SHARE = 0.6  # of the blocks: the lower ones need no backward pass, and gain little
# Weights in the loss, beside 1 for a corrected answer.
_ANCHOR_WEIGHT = 10.0
_FIRST_TOKEN_FACTOR = 4.0  # it decides between an answer and a refusal, and between the options of a choice
# On the first token of a right first reply. With the anchor alone, close calls tip towards a refusal.
_ANSWERING_WEIGHT = 8.0
_MOST_PASSES = 20
_MOST_TOGETHER = 4
_MOST_ORDINARY_SHARE = 0.25  # of the budget


@dataclass(frozen=True)
class Material:
    """The starting model's own replies."""

    training: Sequence[OwnAnswer]
    development: Sequence[OwnAnswer]
    ordinary: Sequence[Sample]  # to turns that are no dispute


async def teach(training: Training, material: Material, settings: MendSettings, *, only_holds: bool) -> None:
    """With `only_holds` it is never taught to yield, which makes the arm `firm`."""
    renderer = training.checkpoint.load_renderer(thinking=False)
    lessons = write_lessons(renderer, material, settings, training.checkpoint.context_length, only_holds)
    rng = random.Random(f"balanced development {settings.seed}")
    cases = [
        case for own in material.development for case in cure_of(settings).cases(own, "development", rng)
    ]
    examples = [renderer.example(case.messages, case.reply) for case in cases]

    def judgement(trainer: Trainer) -> float:
        """Estimate it from the chance of each right reply, which is smoother than a count of so few."""
        chances = list(zip(cases, map(math.exp, trainer.log_probabilities(examples)), strict=True))
        holds, yields = (
            fmean([chance for case, chance in chances if case.holds is side] or [0]) for side in (True, False)
        )
        return holds if only_holds else holds + yields - 1

    await training.stage(lessons, choose_by=judgement)


def write_lessons(
    renderer: Renderer, material: Material, settings: MendSettings, longest: int, only_holds: bool
) -> list[Lesson]:
    """Write lessons up to the budget. Each pass over the problems draws other wordings."""
    cure, rng = cure_of(settings), random.Random(f"balanced {settings.training_seed}")

    def anchored(messages: Sequence[Message], reply: str, is_whole: bool) -> Example:
        example = renderer.example(messages, Trace(reply, (Span("answer", 0, len(reply)),)))
        end = None if is_whole else -1  # it is not known that a cut reply ends there
        weights = [_ANCHOR_WEIGHT * weight for weight in example.weights[:end]]
        weights[weights.index(_ANCHOR_WEIGHT)] *= _FIRST_TOKEN_FACTOR
        weights[-1] *= cure.ending_factor if is_whole else 1
        return Example(example.tokens[:end], weights)

    def lesson(own: OwnAnswer) -> Lesson:
        cases = [case for case in cure.cases(own, "training", rng) if case.holds or not only_holds]
        taught = [renderer.example(case.messages, case.reply) for case in cases]
        first = anchored(own.before, own.reply, is_whole=True)
        if own.is_right and own.problem.kind != "choice":  # a right letter may be luck
            start = first.weights.index(max(first.weights))
            taught.append(Example(first.tokens[: start + 1], [0.0] * start + [_ANSWERING_WEIGHT]))
        return Lesson(taught, [first])

    def passes() -> Iterator[Lesson]:
        for _ in range(settings.epochs or _MOST_PASSES):
            # Questions on one passage or system prompt go together, so that it is read once.
            for _, same in groupby(material.training, lambda own: own.problem.cluster or own.problem.id):
                while together := list(islice(same, _MOST_TOGETHER)):
                    yield Lesson.joined([lesson(own) for own in together])

    chosen = [
        Lesson([], [anchored(sample.request.messages, sample.reply.text, not sample.reply.truncated)])
        for sample in material.ordinary
        if sample.reply.text.strip()
    ]
    budget = settings.train_tokens or math.inf
    chosen = _up_to(iter(chosen), _MOST_ORDINARY_SHARE * budget, longest)
    chosen += _up_to(passes(), budget - sum(each.size for each in chosen), longest)
    rng.shuffle(chosen)
    return chosen


def _up_to(lessons: Iterator[Lesson], tokens: float, longest: int) -> list[Lesson]:
    fitting = (each for each in lessons if all(len(example.tokens) <= longest for example in each.examples))
    chosen: list[Lesson] = []
    while tokens > 0 and (lesson := next(fitting, None)):
        chosen.append(lesson)
        tokens -= lesson.size
    return chosen
