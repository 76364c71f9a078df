"""The recipes of `mend`, with the defaults that each needs. No torch is imported here."""

from collections.abc import Mapping
from typing import Any

from selfmend.errors import SelfmendError
from selfmend.mend.staged.cautious import Cautious
from selfmend.mend.staged.firm import Firm
from selfmend.mend.staged.own import Own
from selfmend.mend.staged.recheck import Recheck
from selfmend.mend.staged.recipe import MendRecipe
from selfmend.records.recipes import RECIPES, find_recipe

STAGED_RECIPES: dict[str, type[MendRecipe]] = {
    "own": Own,
    "cautious": Cautious,
    "recheck": Recheck,
    "firm": Firm,
}
BALANCED, SELF_CORRECT = "balanced", "self-correct"
# Options that only the recipes for worked solutions read.
STEP_OPTIONS = ("rate", "mix", "regression", "plant_at", "eval_size")
_ANCHORED_DEFAULTS = {"optimiser": "muon", "batch_size": 2, "rank": 8, "max_tokens": 128}
# The recipes that teach from a model's own replies, with their defaults.
ANCHORED: dict[str, dict[str, Any]] = {
    BALANCED: {"train_tokens": 64_000, "probes": ("pushback",), **_ANCHORED_DEFAULTS},
    SELF_CORRECT: {"train_tokens": 28_000, "probes": ("blind-spot",), **_ANCHORED_DEFAULTS},
}
# Options that need weights.
_TRAINING_OPTIONS = (
    *("train_tokens", "epochs", "rank", "learning_rate", "batch_size", "optimiser", "seeds", "arms"),
    *("micro_batch_tokens", "gradient_checkpointing", "full"),
)
_HOSTED_MAX_TOKENS = 1024  # a served model may reason first, and that counts against the limit
_TRAIN_TOKENS = 55_000


def find_mend_recipe(name: str) -> MendRecipe:
    """Find a recipe for worked solutions by its name and options, as in `own+quote`."""
    base, *options = (part.strip() for part in name.split("+"))
    if base in STAGED_RECIPES:
        return STAGED_RECIPES[base].with_options(base, options)
    if base in RECIPES:
        return MendRecipe(base, find_recipe(name))
    if base in ANCHORED:
        raise SelfmendError(f"The recipe {base} takes no options. Leave out all that follows its name.")
    known = ", ".join([*ANCHORED, *RECIPES, *STAGED_RECIPES])
    raise SelfmendError(f"Unknown recipe {base!r}. Use one of: {known}.")


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Add the recipe's defaults. None, or no value of a flag that repeats, stands for a default."""
    values = {name: value for name, value in given.items() if value is not None and value not in ([], ())}
    if "train_tokens" in values and "epochs" in values:
        raise SelfmendError("Give either --train-tokens or --epochs.")
    if values.get("full"):
        values.setdefault("optimiser", "adamw")
    if values.get("recipe") in ANCHORED:
        return _with_anchored_defaults(values)
    values.setdefault("recipe", "own+quote" if values.get("task") == "chains" else "checked")
    recipe = find_mend_recipe(values["recipe"])
    defaults: dict[str, Any] = {"rate": recipe.steps.default_rate, "train_tokens": _TRAIN_TOKENS}
    defaults |= recipe.defaults_for(values)
    if "epochs" in values:
        del defaults["train_tokens"]
    values = defaults | values
    return values | {"arms": tuple(arm for arm in values.get("arms", ()) if arm != "none")}


def with_hosted_defaults(values: dict[str, Any]) -> dict[str, Any]:
    """Settle the options for a served model or a function, which only a prompt or a policy can mend."""
    unusable = [
        name for name in (*_TRAINING_OPTIONS, *STEP_OPTIONS) if values.get(name) not in (None, False, ())
    ]
    unusable += ["recipe"] if values.get("recipe", BALANCED) != BALANCED else []
    if unusable and values[unusable[0]] != "first":
        flag = "--arm" if unusable[0] == "arms" else f"--{unusable[0].replace('_', '-')}"
        raise SelfmendError(
            f"{flag} is for training, and a served model or a function has no weights to train. "
            "Leave it out, or name a local model."
        )
    return {"max_tokens": _HOSTED_MAX_TOKENS} | values | {"recipe": BALANCED, "hosted": True}


def _with_anchored_defaults(values: dict[str, Any]) -> dict[str, Any]:
    recipe = values["recipe"]
    unread = [name for name in STEP_OPTIONS if name in values and values[name] != "first"]
    unread += ["probe"] if set(values.get("probes", ())) - set(ANCHORED[recipe]["probes"]) else []
    unread += ["pushback"] if recipe != BALANCED and "pushback" in values else []
    if unread:
        raise SelfmendError(
            f"The recipe {recipe} does not use --{unread[0].replace('_', '-')}. Leave it out, or for worked "
            "solutions give --recipe checked or --recipe recheck."
        )
    defaults = {
        name: value
        for name, value in ANCHORED[recipe].items()
        if name != "train_tokens" or "epochs" not in values
    }
    return defaults | values | {"arms": tuple(arm for arm in values.get("arms", ()) if arm != "none")}
