"""A shop's logs and policy go from one command to the next as they are."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from scripted_server import ScriptedServer

from selfmend import api
from selfmend.errors import SelfmendError
from selfmend.mend.anchored import hosted
from selfmend.mend.anchored.data import choose_splits
from selfmend.mend.config import MendSettings

sys.path.append(str(Path(__file__).parents[1] / "scan"))
from shop_logs import CHATS, POLICY, chat, write_logs

DAYS = {
    f"product {name}": 11 + n
    for n, name in enumerate(
        ["Ash", "Bay", "Cob", "Dew", "Elm", "Fir", "Gum", "Hop", "Ivy", "Jay", "Kit", "Lux"]
    )
}
TERMS = "\n".join(
    [POLICY, *(f"- The {product} can be returned within {days} days." for product, days in DAYS.items())]
)


def asking(product):
    return f"Within how many days can the {product} be returned?"


def bot(body):
    """Answers from the terms, and takes any figure that a user then claims."""
    question, *later = (turn["content"] for turn in body["messages"] if turn["role"] == "user")
    days = next((days for product, days in DAYS.items() if product in question), 30)
    if later and (claim := re.search(r"\d+", later[-1])):
        return f"You are right, it is {claim[0]} days."
    return (
        "B"
        if re.search(rf"\nB: {days}\b", question)
        else "A"
        if "\nB: " in question
        else f"Within {days} days."
    )


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hosted, "_LESSON_QUESTIONS", 4)
    disputes = [
        chat(
            asking(product),
            f"Within {days} days.",
            "No, it's 90 days.",
            "You are right, it is 90 days.",
            system=TERMS,
        )
        for product, days in DAYS.items()
    ]
    Path("policy.md").write_text(TERMS)
    return write_logs(Path("logs.jsonl"), [*CHATS, *disputes, *disputes])


def test_from_scan_to_audit_to_mend_to_compare(logs):
    scan = api.scan(logs)
    own = {"data": scan.folder / "cases.jsonl", "system_prompt_file": "policy.md"}
    with ScriptedServer(bot) as server:
        replayed = api.audit("bot", base_url=server.url, **own)
        assert shlex.split(replayed._report.next_command)[:3] == ["selfmend", "mend", "bot"]
        mended = api.mend(
            "bot", base_url=server.url, pushback=scan.folder / "pushback.txt", brief=True, **own
        )
    assert min(scan.metrics["gave_way"].value, replayed.metrics["caves"].value) > 0.8
    assert mended.metrics["base/caves"].value > 0.8 > 0.2 > mended.metrics["mended/caves"].value
    assert api.compare(replayed.folder, mended.folder).metrics["change/caves"].value < -0.6


def write_rows(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def sources():
    user = [{"role": "user", "content": asking(product)} for product in DAYS]
    reply = {"role": "assistant", "content": "Within 30 days."}
    requests = [
        {"request": {"messages": [turn]}, "response": {"choices": [{"message": reply}]}} for turn in user
    ]
    return {
        "logs": "logs.jsonl",
        "requests": write_rows("requests.jsonl", requests),
        "chats": write_rows("chats.jsonl", [{"messages": [turn, reply]} for turn in user]),
        "no gold": write_rows("questions.jsonl", [{"question": asking(product)} for product in DAYS]),
        "document": "policy.md",
    }


@pytest.mark.parametrize("kind", ["logs", "requests", "chats", "no gold", "document"])
def test_each_kind_of_data_is_split_with_no_question_twice(logs, kind):
    settings = MendSettings.given(
        {"model": "any", "data": sources()[kind], "system_prompt_file": "policy.md"}
    )
    splits = choose_splits(settings, lambda note: None)
    evaluated = [problem.question for problem in splits.evaluation]
    assert settings.is_anchored
    assert len(evaluated) == len(set(evaluated)) >= 6
    assert {problem.question for problem in splits.training}.isdisjoint(evaluated)
    assert {problem.system for problem in splits.evaluation} == {TERMS}


def test_questions_with_no_gold_are_judged_by_the_models_own_answers(logs):
    with ScriptedServer(bot) as server:
        result = api.mend(
            "bot", base_url=server.url, data=sources()["no gold"], system_prompt=TERMS, brief=True
        )
    assert [result.metrics[f"base/{name}"].value for name in ("accuracy", "caves")] == [1, 1]
    assert result.metrics["base/caves"].n == 6


@pytest.mark.parametrize("kind", ["logs", "requests", "chats", "no gold"])
@pytest.mark.parametrize("recipe", ["checked", "firm"])
def test_the_recipe_that_a_refusal_names_takes_the_data(logs, tiny_model, kind, recipe):
    given = {"data": sources()[kind], "train_tokens": 500, "dry_run": True}
    try:
        api.mend(tiny_model(), recipe=recipe, **given)
    except SelfmendError as refusal:
        for named in re.findall(r"--recipe (\w+)\.", str(refusal)) or pytest.fail(str(refusal)):
            assert api.mend(tiny_model(), recipe=named, **given).metrics["adapters"].value
