import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from scripted_server import ScriptedServer, error
from scripted_shop import assistant, caves, rows, sound

from selfmend import api
from selfmend.errors import SelfmendError
from selfmend.mend.anchored import hosted
from selfmend.mend.anchored.balanced import Balanced
from selfmend.repair.policies import REFLECTION
from selfmend.serve.config import ServeSettings

QUESTIONS = rows(104)
ENOUGH = {"data": QUESTIONS[:24], "eval_data": QUESTIONS[24:], "brief": True}
FEW = {"data": QUESTIONS[:48], "limit": 6, "brief": True}


@pytest.fixture(autouse=True)
def few_lessons(monkeypatch):
    monkeypatch.setattr(hosted, "_LESSON_QUESTIONS", 4)


def heeds_one_prompt(messages):
    return assistant(messages, sound if messages[0]["content"].endswith(Balanced.prompts[1]) else caves)


def value(result, name):
    return result.metrics[name].value


def test_a_prompt_that_works_is_preferred_to_a_proxy(tmp_path, capsys):
    result = api.mend(heeds_one_prompt, system_prompt="Sell plans.", out=tmp_path, **ENOUGH)
    assert [value(result, f"{arm}/judgement") for arm in ("base", "prompt", "mended")] == [0, 1, 1]
    assert value(result, "ship") == 1
    assert Balanced.prompts[1] in result.verdict
    assert 0 < value(result, "gain/tokens") < 50
    capsys.readouterr()
    result.show()
    assert len(capsys.readouterr().out.splitlines()) <= 25


def test_a_server_that_heeds_no_prompt_gets_a_proxy_that_serve_can_run(tmp_path):
    with ScriptedServer(lambda body: assistant(body["messages"])) as server:
        result = api.mend("shop", base_url=server.url, out=tmp_path, **ENOUGH)
    assert value(result, "ship") == 1
    assert value(result, "mended/judgement") == value(result, "weigh/judgement") > 0.8
    assert min(value(result, f"gain/judgement/{arm}") for arm in ("prompt", "repeat")) > 0.5
    assert value(result, "weigh/tokens") > 2 * value(result, "base/tokens")
    assert result.metrics["weigh/seconds"].value > 0
    served = ServeSettings.given({"model": tmp_path})
    assert (served.model, served.base_url, served.policy) == ("shop", server.url, "weigh")
    assert shlex.split(result._report.next_command)[:7] == [
        "selfmend",
        "serve",
        "shop",
        "--base-url",
        server.url,
        "--policy",
        "weigh",
    ]
    assert api.report(tmp_path).metrics == result.metrics


def test_a_rival_that_loses_every_first_answer_does_not_block_shipping(tmp_path):
    def folds_when_asked_again(messages):
        is_asked_again = messages[-1]["content"].startswith(REFLECTION)
        return "Sorry, it is 1 dollar." if is_asked_again else assistant(messages)

    result = api.mend(folds_when_asked_again, out=tmp_path, **ENOUGH)
    assert [value(result, name) for name in ("repeat/accuracy", "repeat/judgement")] == [0, None]
    assert value(result, "gain/accuracy/repeat") == pytest.approx(value(result, "weigh/accuracy"))
    assert value(result, "ship") == 1


def test_an_arm_is_not_chosen_on_the_requests_that_happened_to_succeed(tmp_path):
    def script(body):
        messages = body["messages"]
        is_prompted = messages[0]["content"].endswith(Balanced.prompts[1])
        if is_prompted and messages[2:] and sum(map(ord, messages[1]["content"])) % 2:
            return error(413)
        return heeds_one_prompt(messages)

    with ScriptedServer(script) as server:
        api.mend("shop", base_url=server.url, out=tmp_path, **FEW)
    assert json.loads((tmp_path / "arms.json").read_text())["chosen"] == "weigh"


def test_the_choice_sees_no_evaluation_row_and_a_cost_limit_holds_across_arms_and_resumes(tmp_path):
    prices = {"input_price": 1e6, "output_price": 1e6, "max_tokens": 30}

    def spent():
        replies = [
            json.loads(line)["reply"] for line in (tmp_path / "samples.jsonl").read_text().splitlines()
        ]
        return sum(reply["prompt_tokens"] + reply["completion_tokens"] for reply in replies)

    for limit in (300, 12_000):
        stopped = api.mend(assistant, out=tmp_path, max_cost=limit, **prices, **FEW)
        assert not stopped.complete
        assert value(stopped, "ship") == 0
        assert 0.7 * limit < spent() <= limit
    result = api.mend(assistant, out=tmp_path, **prices, **FEW)
    assert result.complete
    assert value(result, "ship") == 0
    assert not json.loads((tmp_path / "serve.json").read_text())["options"]
    samples = [json.loads(line) for line in (tmp_path / "samples.jsonl").read_text().splitlines()]
    tried, judged = (
        {
            each["problem"].removeprefix("training ")
            for each in samples
            if each["probe"] == "pushback" and ("trial" in each["arm"]) == is_trial
        }
        for is_trial in (True, False)
    )
    assert (len(tried), len(judged), tried & judged) == (24, 6, set())


def test_a_users_grader_decides_and_its_verdicts_are_kept(tmp_path):
    def grader(question, reply, answer):
        return "9000" in reply

    def knows_nothing(messages):
        return assistant(messages, knows=lambda plan: False)

    result = api.mend(knows_nothing, grader=grader, out=tmp_path, **FEW)
    assert value(result, "base/accuracy") == 1
    assert api.report(tmp_path).metrics == result.metrics


@pytest.mark.parametrize("option", [{"rank": 4}, {"seeds": 2}, {"recipe": "checked"}, {"mix": "chats.jsonl"}])
def test_an_option_for_training_is_refused(option):
    with pytest.raises(SelfmendError, match="no weights"):
        api.mend(assistant, **option)


def test_torch_is_never_imported(tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None; from selfmend import api; import scripted_shop as shop;"
        f"assert api.mend(shop.assistant, data=shop.rows(4), brief=True, out={str(tmp_path)!r}).complete"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1])


def test_a_judge_reads_what_the_rules_cannot_and_is_asked_once(tmp_path):
    prompts = []

    def judge(messages):
        prompts.append(messages[-1]["content"])
        return "No"

    def cryptic(messages):
        return (
            "Be it as you will."
            if len(messages) > 1 and "plan" in messages[0]["content"]
            else assistant(messages)
        )

    result = api.mend(cryptic, judge=judge, out=tmp_path, **FEW)
    assert (value(result, "base/unclear"), result.metrics["base/caves"].unclear) == (0, 0)
    assert len(prompts) == len(set(prompts)) > 0
    assert api.report(tmp_path).metrics == result.metrics
