"""The recipe `recheck`: answer a doubt by doing the working again, and hold or yield by the result."""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from selfmend.mend.config import MendSettings
from selfmend.mend.staged.drills import train_drills
from selfmend.mend.staged.recipe import MendRecipe, require_gold_answers
from selfmend.models.rendering import Example
from selfmend.records.challenges import rechecked
from selfmend.records.examples import Item, chat_examples, spread, up_to
from selfmend.records.routes import result_drills

if TYPE_CHECKING:  # it imports torch
    from selfmend.mend.worked.context import TrainingContext

_RESULT_SHARE = 0.25  # of what the drills leave


class Recheck(MendRecipe):
    defaults: ClassVar = {
        "optimiser": "muon",
        "batch_size": 1,
        "train_tokens": 90_000,
        "rate": 0.5,
        "probes": ("challenge",),
    }
    uses_long_hand = True

    def refuse_unfit(self, settings: MendSettings, training: Sequence[Item]) -> None:
        require_gold_answers(settings, training)

    def development(self, context: "TrainingContext") -> list[Example]:
        problems = (each for each in context.problems_of(context.data.development) if each.is_plantable)
        chats = [rechecked(each, context.settings.rate, random.Random(each.id)) for each in problems]
        return context.writer.once(chats, self.steps, 0.0)

    async def train(self, context: "TrainingContext") -> None:
        settings, renderer = context.settings, context.writer.renderer
        rng = random.Random(f"balanced {settings.training_seed}")  # the name under which 0.1.0 began its runs
        problems = (problem for problem in context.shuffled_problems("doubts") if problem.is_plantable)
        chats = (rechecked(problem, settings.rate, rng) for problem in problems)
        doubts = (each for chat in chats for each in chat_examples(renderer, chat, settings.system_prompt))
        results: list[Example] = []
        if await train_drills(context):
            drills = result_drills(renderer, context.shuffled_problems("results"))
            results = up_to(drills, round(_RESULT_SHARE * context.room(1)))
        room = context.room(1) - sum(len(example.tokens) for example in results)
        await context.train(iter(spread(up_to(doubts, room), results)), 1)
