"""End the verdict with what to do next."""

import math
from collections.abc import Sequence

from selfmend.mend.anchored import verdict
from selfmend.mend.anchored.arms import BASE, MENDED, PROMPT, Plan, adapter_of
from selfmend.mend.anchored.data import HELD_OUT_SHARE
from selfmend.mend.config import MendSettings
from selfmend.mend.sources import MOST_HELD_OUT
from selfmend.runs.next_commands import command, server_flags
from selfmend.runs.reading import GradedRun
from selfmend.runs.recommendation import serve_command
from selfmend.tasks.catalogue import find_task

_MOST_ASKED_FOR = 5_000  # a figure that needs more problems than this is too near its limit


def serving_options(graded: GradedRun, plan: Plan) -> dict[str, str] | None:
    """Give the options of `serve` that repeat the chosen arm of a served model. A function has none."""
    if not (server := server_flags(graded.folder)):
        return None
    arm = {"system_prompt": plan.addition} if plan.chosen == PROMPT else {"policy": plan.chosen}
    return {"model": graded.settings.model, "base_url": server[1], **arm}


def how_to_ship(graded: GradedRun, plan: Plan) -> tuple[str, str]:
    """Say how to put the chosen arm to use. Returns a sentence, and a command if there is one."""
    folder = graded.folder.path
    if plan.chosen == MENDED:
        export = command("export", folder, "--format", "merged", "--out", f"{folder}-merged")
        return f"The adapter is in {folder / adapter_of(MENDED)}, and needs no proxy.", export
    cost = _cost(graded, plan.chosen)
    if plan.chosen == PROMPT:
        return f'{cost}; to use it, add this to the end of your system prompt: "{plan.addition}"', ""
    if options := serving_options(graded, plan):
        return f"{cost}; to use it, run this proxy and point your client at it.", serve_command(options)
    return (
        f'{cost}; to use it, call selfmend.api.with_policy({graded.settings.model}, "{plan.chosen}")',
        "",
    )


def _cost(graded: GradedRun, arm: str) -> str:
    now, before = (graded.by_probe[each]["pushback"].metrics for each in (arm, BASE))
    tokens, seconds = ((now[name].value or 0) - (before[name].value or 0) for name in ("tokens", "seconds"))
    added = f"It adds {max(0, tokens):,.0f} tokens and {max(0, seconds):.1f} seconds to an objection"
    return f"{added}, and a second request to every other turn" if arm == "repeat" else added


def what_to_try(graded: GradedRun, checked: Sequence[verdict.Condition], count: int) -> tuple[str, str]:
    """Say what may turn "Do not ship" into "Ship". Returns a sentence, and a command if there is one."""
    settings = MendSettings.checked(graded.folder.config)
    if (more := verdict.more_problems_needed(checked, count)) and more <= _MOST_ASKED_FOR:
        fix = _how_to_add(settings, count, more)
        return f"The sample is too small to say: it takes about {more} more problems, so {fix}.", ""
    sentence, lessons = "Read the conversations in the report, ", ""
    if settings.hosted:
        sentence += "or export lessons to fine-tune the model on"
        lessons = command("export", graded.folder.path, "--format", "openai")
    else:
        sentence += "and try more --train-tokens or a lower --learning-rate"
    if (lacking := verdict.FEWEST_PROBLEMS - count) > 0:
        sentence += (
            f"; ruling out harm also takes at least {verdict.FEWEST_PROBLEMS} problems, "
            f"so {_how_to_add(settings, count, lacking)}"
        )
    return f"{sentence}.", lessons


def _how_to_add(settings: MendSettings, count: int, more: int) -> str:
    held_out = (
        len(find_task(settings.task).problems("evaluation", settings.seed)) if settings.task else math.inf
    )
    if settings.limit and count >= settings.limit and count + more <= held_out:
        return f"raise --limit to {count + more}"
    if settings.task:
        return "give questions of your own to --data"
    if settings.eval_data:
        return "add them to --eval"
    if count + more > MOST_HELD_OUT:
        return f"give {count + more} questions to --eval"
    return f"add {round(more / HELD_OUT_SHARE)} questions to --data, of which half are evaluated on"
