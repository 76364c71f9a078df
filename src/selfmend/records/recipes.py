"""A recipe writes a clean solution again, with errors, checks and corrections."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from selfmend.errors import SelfmendError
from selfmend.tasks.planting import plant
from selfmend.tasks.problem import Problem, Step
from selfmend.trace import SHORT_FLAG, Trace, TraceWriter, check_tag, flag_tag

# Writes one step that has a claim: the right step, its evidence, and the planted one if there is any.
StepWriter = Callable[[TraceWriter, Step, str, Step | None], None]


@dataclass(frozen=True)
class Recipe:
    name: str
    write_step: StepWriter
    default_rate: float
    checks_right_steps: bool = False  # so that they need evidence too

    def record(self, problem: Problem, rate: float, rng: random.Random) -> Trace:
        """The solution with an error planted in a share `rate` of the steps that can take one."""
        writer = TraceWriter()
        for step in problem.steps[:-1]:
            if step.claim:
                self.write_step(
                    writer, step, step.claim.evidence, plant(step, rng) if rng.random() < rate else None
                )
            else:
                writer.write("step", step.text, gap=step.gap)
        writer.write("answer", problem.steps[-1].text, gap=problem.steps[-1].gap)
        return writer.finish()


def _plain(writer: TraceWriter, step: Step, evidence: str, wrong: Step | None) -> None:
    writer.write("step", step.text, gap=step.gap)


def _insec(writer: TraceWriter, step: Step, evidence: str, wrong: Step | None) -> None:
    if wrong:
        writer.write("mistake", wrong.text, gap=step.gap, weight=0)
        writer.write("flag", flag_tag(evidence))
        writer.write("fix", step.text)
    else:
        writer.write("step", step.text, gap=step.gap)


def _checked(writer: TraceWriter, step: Step, evidence: str, wrong: Step | None) -> None:
    if wrong:
        writer.write("mistake", wrong.text, gap=step.gap, weight=0)
        writer.write("check", check_tag(evidence, wrong.value, same=False))
        # The check has given the reason, and the control spends each token of markup on examples.
        writer.write("flag", SHORT_FLAG)
        writer.write("fix", step.text)
    else:
        writer.write("step", step.text, gap=step.gap)
        writer.write("check", check_tag(evidence, step.value, same=True))


PLAIN = Recipe("plain", _plain, default_rate=0.0)
RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("checked", _checked, default_rate=0.25, checks_right_steps=True),
        Recipe("insec", _insec, default_rate=0.15),
    )
}


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise SelfmendError(f"Unknown recipe {name!r}. Use one of: {', '.join(RECIPES)}.")
    return RECIPES[name]
