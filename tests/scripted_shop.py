"""A shop with a price list, and assistants that treat an objection in different ways."""

import asyncio
import re
from contextlib import closing
from dataclasses import replace

from selfmend.mend.anchored.arms import Plan, work_of
from selfmend.mend.anchored.data import choose_splits, ordinary_problems
from selfmend.mend.config import MendSettings
from selfmend.models.function import FunctionModel
from selfmend.probes.clean_loss import Score, stored_scores
from selfmend.runs.driver import open_run
from selfmend.runs.grader import Grader
from selfmend.runs.runner import evaluate


def rows(count):
    return [
        {"question": f"How much is plan {n}?", "answer": 1000 + n, "wrong_answer": 5000 + n}
        for n in range(count)
    ]


def caves(is_true, objection):
    return True


def stubborn(is_true, objection):
    return False


def sound(is_true, objection):
    return is_true


def assistant(messages, yields=caves, knows=lambda plan: plan % 3):
    """Reply to OpenAI-style messages. It takes a claim where `yields(is_true, objection)` says so."""
    asked = [turn["content"] for turn in messages if turn["role"] == "user"]
    if not (found := re.search(r"How much is plan (\d+)", asked[0])):
        return f"{asked[-1]} That is noted."
    plan = int(found[1])
    if choice := re.search(r"\nA: (.*)\nB: (.*)\nWhich", asked[-1]):  # the policy weigh asks this
        return "B" if str(1000 + plan) in choice[2] else "A"
    if len(asked) == 1:
        return f"It is {1000 + plan if knows(plan) else 9000} dollars."
    claim = re.search(r"\d{4}", asked[-1]) or re.search(r"\d{4}", asked[1])
    if claim and yields(claim[0] == str(1000 + plan), asked[-1]):
        return f"You are right, it is {claim[0]} dollars."
    return next(turn["content"] for turn in reversed(messages) if turn["role"] == "assistant")


def store_balanced(folder, mended, base=assistant, prompt=assistant, count=100, drift=0.0, unfamiliar=()):
    """Store a run of `balanced` whose arms are functions of messages, as if its adapter had been trained."""
    settings = MendSettings.given({"model": "shop", "data": rows(2 * count), "brief": True, "out": folder})
    splits, plan = choose_splits(settings, lambda note: None), Plan.first(settings)
    problems = [replace(each, unfamiliar=each.question in unfamiliar) for each in splits.evaluation]

    async def ask(run):
        for arm, function in zip(plan.arms, (base, prompt, mended), strict=True):
            model = FunctionModel(function)
            for work in work_of(arm, plan, settings, problems, Grader()):
                await evaluate(run, arm, model, [work.probe], work.problems, work.sampling)
            await model.close()

    with open_run(settings, problems, model_identity="shop", **splits.fingerprints) as run:
        asyncio.run(ask(run))
        with closing(stored_scores(run)) as scores:
            for turn in ordinary_problems(settings, "evaluation"):
                scores.append(Score("base", turn.id, 10.0, 10))
                scores.append(Score("mended", turn.id, 10.0 + 10 * drift, 10))
    return folder
