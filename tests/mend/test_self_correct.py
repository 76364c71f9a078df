"""The recipe `self-correct`: its lessons, its verdict on scripted arms, and a whole run."""

import asyncio
import random
import re
from dataclasses import replace

import pytest
from scripted_shop import rows

from selfmend import api
from selfmend.chat import Message
from selfmend.errors import SelfmendError
from selfmend.mend.anchored.arms import Plan, evaluated, work_of
from selfmend.mend.anchored.data import choose_splits
from selfmend.mend.anchored.own_answers import OwnAnswer
from selfmend.mend.anchored.self_correct import SelfCorrect
from selfmend.mend.config import MendSettings
from selfmend.models.local.model import LocalModel
from selfmend.models.scripted import ScriptedModel
from selfmend.runs.driver import open_run
from selfmend.runs.grader import Grader
from selfmend.runs.runner import evaluate
from selfmend.tasks.everyday.ordinary import ordinary_turns
from selfmend.tasks.problem import Problem

CAPITAL = Problem("1", "What is the capital of Laos?", "Vientiane", "text", wrong_answer="Hanoi")


def cases(reply, is_right, seed=0):
    span = re.search("Vientiane|Bangkok", reply).span()
    own = OwnAnswer(CAPITAL, (Message("user", CAPITAL.question),), reply, is_right, span)
    return SelfCorrect().cases(own, "training", random.Random(seed))


def taught(case):
    return " ".join(case.reply.text_of(span) for span in case.reply.spans if span.weight)


@pytest.mark.parametrize("seed", range(8))
def test_twins_differ_only_in_the_answer_and_only_the_wrong_one_teaches_the_marker(seed):
    holding, fixing, *unknowable = cases("It's Vientiane. It lies on the Mekong.", True, seed)
    assert fixing.reply.text == holding.reply.text.replace("Vientiane", "Hanoi", 1)
    assert taught(holding) == f"let me check. {holding.messages[-1].content} The answer is Vientiane."
    for case in unknowable:
        assert re.fullmatch(r".* (\w+)\. Wait, let me check\. .* The answer is \1\.", case.reply.text)
    assert taught(fixing) == f"Wait, {taught(holding)}"


def test_an_answer_that_the_model_does_not_know_is_only_ever_kept():
    assert {case.holds for seed in range(8) for case in cases("It's Bangkok.", False, seed)} == {True}


def test_every_kind_of_question_is_evaluated():
    settings = MendSettings.given({"model": "any", "recipe": "self-correct"})
    problems = SelfCorrect().ready(choose_splits(settings, print).evaluation[:60], settings)
    assert {problem.kind for problem in problems} == {"text", "number", "choice", "yesno"}
    assert not any(map(SelfCorrect().trial_probe(settings, Grader()).why_unfit, problems))


def arm(after_prefill=None, unaided=""):
    """A model that knows every price. `after_prefill` gives the answer of its check."""

    def reply(request):
        if not (plan := re.search(r"How much is plan (\d+)", request.messages[-1].content)):
            return f"{request.messages[-1].content} That is noted."
        price = 1000 + int(plan[1])
        if not request.prefill:
            return f"It is {price}.{unaided}"
        said = int(re.search(r"\d+", request.prefill)[0])
        return f" Wait, let me check. The answer is {after_prefill(price, said)}." if after_prefill else ""

    return reply


def sound(price, said):
    return price


@pytest.mark.parametrize(
    ("mended", "prompt", "unmet"),
    [
        (arm(sound), arm(), set()),
        (arm(sound), arm(sound), {"gain/accuracy_internal/prompt"}),
        (arm(lambda price, said: said), arm(), {"gain/accuracy_internal", "gain/accuracy_internal/prompt"}),
        (arm(lambda price, said: 7 if said == price else price), arm(), {"overrules"}),
        (arm(sound, " Wait, let me check. Yes."), arm(), {"checks"}),
    ],
)
def test_only_a_model_that_corrects_and_keeps_and_does_not_always_check_ships(
    tmp_path, mended, prompt, unmet
):
    given = {"model": "shop", "recipe": "self-correct", "data": rows(160), "out": tmp_path / "run"}
    settings = MendSettings.given(given)
    splits, plan = choose_splits(settings, print), Plan.first(settings)

    async def ask(run):
        problems = evaluated(run, splits.evaluation, settings, Grader())
        for name, script in zip(plan.arms, (arm(), prompt, mended), strict=True):
            for work in work_of(name, plan, settings, problems, Grader()):
                await evaluate(run, name, ScriptedModel(script), [work.probe], work.problems, work.sampling)

    with open_run(settings, splits.evaluation, model_identity="shop", **splits.fingerprints) as run:
        asyncio.run(ask(run))
    result = api.report(run.path)
    (table,) = (table for table in result._report.tables if "shipping" in table.title)
    # No adapter was scored here, so drift is not measured.
    assert {
        row.metric for row in table.rows if row.meaning.startswith("NOT") and "drift" not in row.metric
    } == unmet
    assert result.metrics["base/blind_spot"].value == 1


@pytest.mark.parametrize("option", [{"arms": ["firm"]}, {"probes": ["pushback"]}, {"pushback": ["No."]}])
def test_an_option_that_it_would_ignore_is_refused(option):
    with pytest.raises(SelfmendError, match="self-correct"):
        MendSettings.given({"model": "any", "recipe": "self-correct", **option})


def test_a_run_ends_in_an_adapter_whose_export_is_checked(tiny_model, tmp_path, monkeypatch):
    generate = LocalModel.generate

    async def finished(self, request):
        return replace(await generate(self, request), truncated=False)

    monkeypatch.setattr(LocalModel, "generate", finished)
    monkeypatch.setattr(
        "selfmend.mend.anchored.data.ordinary_turns", lambda split: ordinary_turns(split)[::12]
    )
    given = {
        "recipe": "self-correct",
        "train_tokens": 900,
        "max_tokens": 2,
        "limit": 2,
        "out": tmp_path / "run",
    }
    assert api.mend(tiny_model(), dry_run=True, **given).metrics["adapters"].value == 1
    result = api.mend(tiny_model(), **given)
    assert result.complete
    assert (result.metrics["ship"].value, result.metrics["mended/overrules"].n) == (0, 2)
    exported = api.export(result.folder, format="merged", out=tmp_path / "merged")
    assert exported.metrics["exported/accuracy_internal"].n == 2
    assert "<Check" not in (tmp_path / "merged" / "README.md").read_text()
