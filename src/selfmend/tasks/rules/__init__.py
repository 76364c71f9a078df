"""Rules find what a sentence claims, and the evidence for it in what the model can see."""

from collections.abc import Callable, Sequence

from selfmend.errors import SelfmendError
from selfmend.tasks.problem import Claim
from selfmend.tasks.rules.arithmetic import calculation
from selfmend.tasks.rules.view import View

Rule = Callable[[str, View], Claim | None]

# A step has one claim, from the first rule that finds one, so that a model can learn what to check.
RULES: dict[str, Rule] = {
    "calculation": calculation,
}


def find_rules(names: Sequence[str]) -> tuple[Rule, ...]:
    """All of them, if none is named."""
    if unknown := [name for name in names if name not in RULES]:
        raise SelfmendError(f"Unknown rule {unknown[0]!r}. Use one of: {', '.join(RULES)}.")
    return tuple(rule for name, rule in RULES.items() if name in names or not names)
