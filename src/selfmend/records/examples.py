"""Draw training examples from problems until a budget of tokens is spent."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from selfmend.chat import Message
from selfmend.errors import SelfmendError
from selfmend.models.rendering import Example, Renderer
from selfmend.records.recipes import PLAIN, Recipe
from selfmend.tasks.problem import Problem


@dataclass(frozen=True)
class TrainingSets:
    mended: list[Example]
    control: list[Example]
    too_long: list[str]  # problems that were left out of both


@dataclass(frozen=True)
class ExampleWriter:
    renderer: Renderer
    context_length: int
    seed: int
    system_prompt: str | None = None

    def training_sets(
        self,
        problems: Sequence[Problem],
        recipe: Recipe,
        rate: float,
        *,
        tokens: int | None,
        epochs: int | None,
    ) -> TrainingSets:
        """The control starts with the same problems in the same order, and goes on to as many tokens."""
        too_long = {problem.id for problem in problems if not self.fits(problem)}
        mended: list[Example] = []
        drawn: list[Problem] = []
        stream = self._passes(problems, too_long, epochs)
        spent = 0
        for number, problem in stream:
            example = self._example(problem, recipe, rate, number)
            if len(example.tokens) > self.context_length:
                too_long.add(problem.id)
                continue
            mended.append(example)
            drawn.append(problem)
            spent += len(example.tokens)
            if tokens is not None and spent >= tokens:
                break
        if not mended:
            raise SelfmendError(
                f"All {len(problems)} training examples are too long for the model's context of "
                f"{self.context_length} tokens. Shorten them, or use a model with a longer context."
            )
        fresh = (problem for _, problem in itertools.chain(stream, self._passes(problems, too_long, None)))
        control: list[Example] = []
        for problem in itertools.chain(drawn, fresh):
            control.append(self._example(problem, PLAIN, 0.0, 0))
            spent -= len(control[-1].tokens)
            if spent <= 0:
                break
        return TrainingSets(mended, control, [problem.id for problem in problems if problem.id in too_long])

    def fits(self, problem: Problem) -> bool:
        """Whether the question and its clean solution fit the context."""
        text = self.renderer.prompt(self._messages(problem), problem.solution)
        # A token is at least a byte, so most problems need not be tokenised.
        return (
            len(text.encode()) < self.context_length or len(self.renderer.encode(text)) < self.context_length
        )

    def _passes(
        self, problems: Sequence[Problem], left_out: set[str], epochs: int | None
    ) -> Iterator[tuple[int, Problem]]:
        for number in itertools.islice(itertools.count(), epochs):
            order = random.Random(f"order {self.seed} {number}").sample(problems, len(problems))
            if len(left_out) == len(problems):
                return
            yield from ((number, problem) for problem in order if problem.id not in left_out)

    def _example(self, problem: Problem, recipe: Recipe, rate: float, pass_number: int) -> Example:
        rng = random.Random(f"record {self.seed} {pass_number} {problem.id}")
        return self.renderer.example(self._messages(problem), recipe.record(problem, rate, rng))

    def _messages(self, problem: Problem) -> list[Message]:
        system = [Message("system", self.system_prompt)] if self.system_prompt else []
        return [*system, Message("user", problem.question)]
