"""Drills in long-hand working, which open some recipes, and the control that learns the working alone."""

from typing import TYPE_CHECKING

from selfmend.files.writing import whole_path
from selfmend.records.recipes import PLAIN
from selfmend.records.routes import by_slow_route, working_drills
from selfmend.tasks.instructions import instructions

if TYPE_CHECKING:  # it imports torch
    from selfmend.mend.worked.context import TrainingContext

_DRILL_SHARE = 0.45  # of the budget


async def train_drills(context: "TrainingContext") -> float:
    """Train on drills where the recipe and the problems allow, and return their share of the budget."""
    if not (context.recipe.uses_long_hand and all(map(instructions, context.problems))):
        return 0.0
    drills = working_drills(context.writer.renderer, context.shuffled_problems("drills"))
    is_fresh = await context.train(drills, _DRILL_SHARE)
    # The route arm opens with the same drills, so it is given their result.
    route = context.training_of("route")
    if is_fresh and "route" in context.settings.arms and not (route.state.exists() or route.folder.exists()):
        with whole_path(route.state) as partial:
            partial.write_bytes(context.training.state.read_bytes())
    return _DRILL_SHARE


async def train_route(context: "TrainingContext") -> None:
    """Train the arm `route`, which solves each step by the check's working and never corrects itself."""
    await train_drills(context)
    await context.train(context.writer.stream(by_slow_route(context.problems), PLAIN, 0.0), 1)
