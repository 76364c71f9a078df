"""UPTURN's training data: which cuts of a failed reply lead to a right answer."""

from collections.abc import Callable
from dataclasses import dataclass

from selfmend.chat import Reply
from selfmend.repair.conversation import Conversation, together
from selfmend.repair.cuts import find_cuts, spread, working
from selfmend.repair.upturn import regenerate


@dataclass(frozen=True)
class Rollout:
    question: str
    text: str  # the first reply's working
    right: bool
    rescued: dict[
        int, float
    ]  # by cut, the share of continuations that end right; empty with no choice of cut


async def roll_out(
    chat: Conversation, is_right: Callable[[Reply], bool], instruction: str, cuts: int, continuations: int
) -> Rollout:
    first = await chat.first()
    text, right = working(first), is_right(first)
    chosen = spread(find_cuts(text), cuts)
    if right or len(chosen) == 1:
        return Rollout(chat.question, text, right, {})

    async def share_rescued(cut: int) -> float:
        # One after another, so that each finds the kept text in the model's cache.
        ends = [is_right(await regenerate(chat, text[:cut], instruction)) for _ in range(continuations)]
        return sum(ends) / continuations

    shares = await together(map(share_rescued, chosen))
    return Rollout(chat.question, text, right, dict(zip(chosen, shares, strict=True)))
