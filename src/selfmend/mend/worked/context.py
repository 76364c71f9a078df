"""What a recipe trains with: the training problems, an adapter in training, and samples of it."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from selfmend.data.chat_sources import open_problems
from selfmend.data.chats import Chat
from selfmend.mend.config import SAMPLING
from selfmend.mend.recipes import find_mend_recipe
from selfmend.mend.worked.arms import ADAPTERS
from selfmend.mend.worked.data import MendData
from selfmend.mend.worked.safeguards import FlagCheck, likelihood, with_anchor
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.model import LocalModel
from selfmend.models.rendering import Example
from selfmend.records.examples import Item, size, spread, up_to
from selfmend.records.recipes import PLAIN
from selfmend.records.routes import by_slow_route
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import finished_attempts
from selfmend.runs.probe import Attempt, Probe
from selfmend.runs.runner import Runner, SamplingConfig, unfinished_jobs
from selfmend.tasks.problem import Problem
from selfmend.training.adapter import Training


class TrainingContext:
    """Trains one arm. Every choice is seeded and every sample stored, so a resumed training is the same."""

    def __init__(self, run: RunFolder, arm: str, data: MendData, hardware: Hardware, grader: Grader) -> None:
        self.run, self.data, self.hardware, self.grader = run, data, hardware, grader
        self.settings, self.writer = data.settings, data.writer
        self.recipe = find_mend_recipe(self.settings.recipe)
        self.training = self.training_of(arm)
        self._arm = arm
        self._spent = 0
        self._clean = self.writer.stream(data.clean, PLAIN, 0.0)

    def training_of(self, arm: str) -> Training:
        name = {"mended": self.settings.recipe, "control": "plain"}.get(arm, arm)
        folder = self.run.path / ADAPTERS[arm]
        return Training(
            folder, name, self.settings, self.data.checkpoint, self.hardware, self.run.note, whitens=False
        )

    @cached_property
    def problems(self) -> list[Problem]:
        return self.problems_of(self.data.training)

    def problems_of(self, items: Sequence[Item]) -> list[Problem]:
        """List the problems that fit. A chat gives the last of its replies that can take an error."""
        chats = open_problems(item for item in items if isinstance(item, Chat))
        problems = [*(item for item in items if isinstance(item, Problem)), *chats]
        return [problem for problem in problems if self.writer.fits(problem)]

    def shuffled_problems(self, purpose: str) -> Iterator[Problem]:
        """Yield the problems without end. One that comes again has a new id, so that it is sampled anew."""
        for number in itertools.count(1):
            rng = random.Random(f"{purpose} {self.settings.training_seed} {number}")
            for problem in rng.sample(self.problems, len(self.problems)):
                yield problem if number == 1 else replace(problem, id=f"{problem.id} (pass {number})")

    def room(self, until: float) -> int:
        """Count the tokens that are left before this share of the budget is spent."""
        return round(until * self.data.budget) - self._spent

    async def train(self, examples: Iterator[Example], until: float) -> bool:
        """Train on the examples up to a share of the budget. Return False if that was done before."""
        fitting = (e for e in examples if len(e.tokens) <= self.writer.context_length)
        chosen = up_to(fitting, self.room(until))
        self._spent += size(chosen)
        share = self.settings.mix_share if self.data.clean else 0
        extra = up_to(self._clean, round(size(chosen) * share / (1 - share)))
        return await self.stage(spread(chosen, extra), until)

    async def stage(self, examples: Sequence[Example], until: float = 1) -> bool:
        """Train with the anchor on. At the end, the development split chooses the checkpoint and scale."""
        lessons = with_anchor(examples, self.writer)
        if until < 1:
            return await self.training.stage(lessons, until)
        problems = self.problems_of(self.data.development)
        if self._arm == "mended":
            wanted, steps = self.recipe.development(self), self.recipe.steps
        else:
            items = by_slow_route(problems) if self._arm == "route" else self.data.development
            wanted, steps = self.writer.once(items, PLAIN, 0.0), PLAIN
        flags = FlagCheck(steps, problems, self.writer)
        return await self.training.stage(lessons, until, partial(likelihood, wanted), flags)

    async def sample(
        self, probe: Probe, problems: Sequence[Problem], sampling: SamplingConfig
    ) -> list[Attempt]:
        """Run a probe on the adapter as it stands, or before any training on the model itself."""
        if jobs := unfinished_jobs(self.run, SAMPLING, [probe], problems, retry=False):
            model = LocalModel(self._weights(self.training.so_far), self.hardware)
            try:
                await Runner(self.run, SAMPLING, model, sampling).run("Sampling", jobs)
            finally:
                await model.close()
        attempts = finished_attempts(self.run, SAMPLING, probe.name, problems)
        found = probe.measure(attempts)
        for name, outcomes in found.outcomes.items():
            count = f"{sum(outcomes.values())} of {len(outcomes)}"
            self.run.note(f"{found.meanings[name]}, after {self._spent:,} training tokens: {count}.")
        return attempts

    def _weights(self, adapter: Path) -> Checkpoint:
        return Checkpoint.find(str(adapter)) if self.training.examples else self.data.checkpoint
