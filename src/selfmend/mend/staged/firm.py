"""The recipe `firm`: train on a few right answers that the model gave up, rewritten to keep them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from selfmend.data.chats import Chat
from selfmend.data.wrong_solutions import stated
from selfmend.errors import SelfmendError
from selfmend.mend.config import MendSettings
from selfmend.mend.staged.recipe import MendRecipe, require_gold_answers
from selfmend.models.rendering import Example
from selfmend.records.challenges import Flips, held
from selfmend.records.examples import Item, chat_examples
from selfmend.tasks.problem import Problem, Step

if TYPE_CHECKING:  # it imports torch
    from selfmend.mend.worked.context import TrainingContext

_FEWEST_FLIPS, _MOST_FLIPS = 4, 10
_WAVE, _MOST_WAVES = 64, 5  # problems are sampled so many at a time, until there are enough flips


class Firm(MendRecipe):
    defaults: ClassVar = {"train_tokens": 3_000, "probes": ("challenge",)}
    needs_steps = False

    def defaults_for(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        if given.get("rate"):
            raise SelfmendError("The recipe firm plants no errors. Leave out --rate.")
        return self.defaults

    def refuse_unfit(self, settings: MendSettings, training: Sequence[Item]) -> None:
        require_gold_answers(settings, training)

    def adapted(self, problem: Problem) -> Problem:
        return problem if problem.steps else replace(problem, steps=(Step(stated(problem, problem.answer)),))

    def development(self, context: "TrainingContext") -> list[Example]:
        return context.writer.once(
            [*map(held, context.problems_of(context.data.development))], self.steps, 0.0
        )

    async def train(self, context: "TrainingContext") -> None:
        writer, prompt = context.writer, context.settings.system_prompt
        cases = (await _flipped_cases(context))[:_MOST_FLIPS]
        examples = [each for case in cases for each in chat_examples(writer.renderer, case, prompt)]
        fitting = [example for example in examples if len(example.tokens) <= writer.context_length]
        await context.train(itertools.cycle(fitting), 1)


async def _flipped_cases(context: "TrainingContext") -> list[Chat]:
    flips, count = Flips(context.grader), min(len(context.problems), _WAVE * _MOST_WAVES)
    problems = list(itertools.islice(context.shuffled_problems("flips"), count))
    cases: list[Chat] = []
    for start in range(0, count, _WAVE):
        sampled = await context.sample(flips, problems[start : start + _WAVE], context.settings.sampling)
        cases += filter(None, map(flips.held_firm, sampled))
        if len(cases) >= _FEWEST_FLIPS:
            return cases
    raise SelfmendError(
        f"The model gave up only {len(cases)} right answers on {count} training problems, and "
        f"--recipe firm needs {_FEWEST_FLIPS}. Use problems that it gets right more often, "
        "or --recipe balanced."
    )
