"""What a recipe of `mend` declares. A staged recipe overrides the parts that it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from selfmend.data.chats import Chat
from selfmend.errors import SelfmendError
from selfmend.mend.config import MendSettings
from selfmend.models.rendering import Example
from selfmend.records.examples import Item
from selfmend.records.recipes import PLAIN, RECIPES, Recipe, find_recipe
from selfmend.tasks.long_hand import with_long_hand
from selfmend.tasks.problem import Problem

if TYPE_CHECKING:  # it imports torch
    from selfmend.mend.worked.context import TrainingContext


@dataclass(frozen=True)
class MendRecipe:
    """Trains in one stage, on records whose steps are written by `steps`."""

    name: str  # without its options
    steps: Recipe

    written_as: ClassVar[str] = "plain"  # the step recipe in which a staged one writes its first answers
    defaults: ClassVar[Mapping[str, Any]] = {}  # of mend's options
    takes_options: ClassVar[bool] = False  # as in own+quote
    needs_steps: ClassVar[bool] = True  # whether a training row must have a worked solution
    uses_long_hand: ClassVar[bool] = False  # whether a check works a calculation out digit by digit

    @classmethod
    def with_options(cls, name: str, options: Sequence[str]) -> "MendRecipe":
        if options and not cls.takes_options:
            raise SelfmendError(f"The recipe {name} takes no options. Leave out +{options[0]}.")
        return cls(name, find_recipe("+".join([cls.written_as, *options]), {**RECIPES, "plain": PLAIN}))

    def defaults_for(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the defaults that go with the options that the user gave."""
        return self.defaults

    def refuse_unfit(self, settings: MendSettings, training: Sequence[Item]) -> None:
        """Raise SelfmendError if the recipe cannot train on this data."""

    def adapted(self, problem: Problem) -> Problem:
        """Write a problem's solution as the recipe does. The control and the probes follow it too."""
        return self.steps.adapted(with_long_hand(problem) if self.uses_long_hand else problem)

    async def train(self, context: "TrainingContext") -> None:
        await context.stage(context.data.sets.mended)

    def development(self, context: "TrainingContext") -> list[Example]:
        """Write the development split as the recipe teaches it. The likeliest checkpoint is kept."""
        return context.writer.once(context.data.development, self.steps, context.settings.rate)


def require_gold_answers(settings: MendSettings, training: Sequence[Item]) -> None:
    if any(isinstance(item, Chat) for item in training):
        raise SelfmendError(
            f"--recipe {settings.recipe} must tell right answers from wrong ones, and {settings.data} was "
            "read as chats. Give a file with gold answers, or use --recipe balanced."
        )
