import json
import re

import pytest

from selfmend import api
from selfmend.errors import SelfmendError
from selfmend.mend.config import MendSettings

TERMS = [(f"Plan {n}", 10 + 3 * n) for n in range(30)]
PROMPT = " ".join(f"{plan} costs ${price}." for plan, price in TERMS[:6])
QUICK = {"train_tokens": 1500, "max_tokens": 4, "limit": 3}


def write_questions(folder, with_gold=True):
    path = folder / "policy.csv"
    rows = [f"How much is {plan}?" + (f",${price}" if with_gold else "") for plan, price in TERMS]
    path.write_text("\n".join(["question,answer" if with_gold else "question", *rows]))
    return path


def write_chats(folder, *turns):
    path = folder / "chats.jsonl"
    roles = ("user", "assistant") * len(turns)
    rows = [
        {
            "messages": [
                {"role": role, "content": text.format(n=n, twice=2 * n)}
                for role, text in zip(roles, turns, strict=False)
            ]
        }
        for n in range(3, 13)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def recipe_for(**options):
    return MendSettings.given({"model": "any", **options}).recipe


def test_the_default_recipe_follows_the_data(tmp_path):
    assert recipe_for() == recipe_for(data=write_questions(tmp_path)) == "balanced"
    assert recipe_for(data=write_questions(tmp_path, with_gold=False)) == "balanced"
    assert recipe_for(task="conversions") == "checked"
    assert (
        recipe_for(data=write_chats(tmp_path, "Double {n}.", "{n} * 2 = {twice}. It is {twice}."))
        == "checked"
    )
    log = write_chats(tmp_path, "Is plan {n} cheap?", "It is $5.", "No, it's $9.", "You're right, it is $9.")
    assert recipe_for(data=log) == "balanced"


@pytest.mark.parametrize("option", [{"rate": 0.3}, {"arms": ["vote"]}, {"probes": ["planted"]}])
def test_an_option_that_balanced_would_ignore_is_refused(option):
    with pytest.raises(SelfmendError, match="balanced"):
        recipe_for(recipe="balanced", **option)


@pytest.fixture
def short_replies(monkeypatch):
    """A random model never ends its turn, so its replies are taken as whole."""
    from dataclasses import replace

    from selfmend.models.local.model import LocalModel

    generate = LocalModel.generate

    async def finished(self, request):
        return replace(await generate(self, request), truncated=False)

    monkeypatch.setattr(LocalModel, "generate", finished)


def test_a_spreadsheet_ends_in_adapters_and_a_report_that_can_be_rebuilt(
    tiny_model, tmp_path, short_replies, capsys
):
    out = tmp_path / "run"
    given = {"data": write_questions(tmp_path), "system_prompt": PROMPT, "out": out, **QUICK}
    result = api.mend(tiny_model(), seeds=2, **given)
    assert result.complete
    assert result.metrics["ship"].value == 0
    weights = [
        (out / name / "adapter_model.safetensors").read_bytes() for name in ("adapter", "adapter-seed1")
    ]
    assert weights[0] != weights[1]
    samples = [json.loads(line) for line in (out / "samples.jsonl").read_text().splitlines()]

    def own_questions(arm):
        asked = (sample["request"]["messages"] for sample in samples if sample["arm"] == arm)
        return {
            turns[1]["content"]
            for turns in asked
            if turns[0]["content"] == PROMPT and re.match("How much is Plan", turns[1]["content"])
        }

    assert own_questions("sampling")
    assert len(own_questions("mended")) == 3
    assert own_questions("sampling").isdisjoint(own_questions("mended"))
    assert api.report(out).metrics == result.metrics
    api.export(out, format="merged", out=tmp_path / "merged")
    card = (tmp_path / "merged" / "README.md").read_text()
    assert "Do not ship" in card
    assert not any(text in card for text in ("<Check", "control", str(tmp_path)))
    assert api.mend(tiny_model(), **given).metrics == result.metrics
    assert len((out / "samples.jsonl").read_text().splitlines()) == len(samples)
    capsys.readouterr()
    result.show()
    assert len(capsys.readouterr().out.splitlines()) <= 25


def test_logs_with_no_gold_end_in_an_adapter_and_in_lessons_to_export(tiny_model, tmp_path, short_replies):
    logs = write_chats(tmp_path, "Is plan {n} cheap?", "It is $5.", "No, it's $9.", "You're right, it is $9.")
    result = api.mend(tiny_model(), data=logs, out=tmp_path / "run", **QUICK)
    assert result.complete
    assert result.metrics["ship"].value == 0
    assert (result.folder / "adapter" / "adapter_model.safetensors").exists()
    assert api.export(result.folder, format="trl-dpo", out=tmp_path / "pairs.jsonl").metrics["yields"].value


@pytest.mark.parametrize(("knows_all", "planted"), [(True, 6), (False, 0)])
def test_a_model_that_is_seldom_wrong_has_a_wrong_answer_planted_on_every_problem(
    tiny_model, tmp_path, monkeypatch, knows_all, planted
):
    from selfmend.chat import Reply
    from selfmend.models.local.model import LocalModel
    from selfmend.tasks.catalogue import find_task

    task = find_task("everyday")
    known = ("evaluation", "training", "development") if knows_all else ("evaluation",)
    answers = {each.question: each.answer for split in known for each in task.problems(split, 0)}

    async def generate(self, request):
        question = next(turn.content for turn in request.messages if turn.role == "user")
        return Reply(f"The answer is {answers.get(question, 98765)}.")

    async def interrupt(*arguments, **options):
        raise SelfmendError("Stopped before training.")

    monkeypatch.setattr(LocalModel, "generate", generate)
    monkeypatch.setattr("selfmend.mend.anchored.run.teach", interrupt)
    with pytest.raises(SelfmendError, match="Stopped before training"):
        api.mend(tiny_model(), brief=True, limit=6, train_tokens=1500, out=tmp_path / "run")
    metrics = api.report(tmp_path / "run").metrics
    for arm in ("base", "prompt"):
        assert getattr(metrics.get(f"{arm}/accepts/planted"), "n", 0) == planted
