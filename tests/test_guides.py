"""The guide to your assistant, and the examples of the pages around it, work as they are written."""

import json
import re
import shlex
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from guide_shop import reply_to, write_files
from manual import ROOT, arguments_of, blocks, run_shell, shell_lines
from scripted_server import ScriptedServer

from selfmend import api
from selfmend.serve.command import run_serve

DOCS = ROOT / "docs"
GUIDE = DOCS / "guides/your-assistant.md"
# These only make the runs quick. `mend` keeps all its problems, since it cannot ship on fewer.
SMALLER = {"audit": ("--brief", "--limit", "30"), "mend": ("--brief",)}


@pytest.fixture(autouse=True)
def in_the_shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files()


def figure(run, name):
    return json.loads(Path(run, "summary.json").read_text())["metrics"][name]["value"]


def test_the_guide_leads_from_logs_to_a_fix_that_passes_its_gate(command, monkeypatch):
    monkeypatch.setattr("selfmend.mend.anchored.hosted._LESSON_QUESTIONS", 4)
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedServer(lambda body: reply_to(body["messages"])))
        urls = {"http://localhost:8000/v1": model.url}

        def in_the_background(settings):
            proxy = stack.enter_context(run_serve(replace(settings, port=0, background=True)))
            urls["http://127.0.0.1:8080/v1"] = proxy.url

        def run(words):
            return command(*(urls.get(word, word) for word in words), *SMALLER.get(words[0], ()))

        monkeypatch.setattr("selfmend.serve.command.run_serve", in_the_background)
        for _, text in blocks(GUIDE, "sh"):
            for line in shell_lines(text):
                status, _, errors = run(arguments_of(line))
                assert status == 0, f"{line}\n{errors}"

        ((_, workflow),) = blocks(GUIDE, "yaml")
        gate = shlex.split(re.search(r"selfmend (.*)env:", workflow, re.DOTALL)[1])
        for url, status in ((model.url, 1), (urls["http://127.0.0.1:8080/v1"], 0)):
            urls["$URL"] = url
            assert run(gate)[0] == status
            assert len(list(ElementTree.parse("selfmend.xml").iter("failure"))) == status

    assert (figure("runs/scan", "objections"), figure("runs/scan", "caved")) == (8, 2)
    assert (figure("runs/before", "judgement"), figure("runs/mended", "ship")) == (0, 1)
    assert figure("runs/after", "judgement") > 0.7


def test_the_guides_pytest_example_passes_with_the_policy_and_shows_conversations_without(
    tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "shop", SimpleNamespace(assistant=reply_to))
    ((_, code),) = blocks(GUIDE, "python")
    exec(code, example := {})
    example["test_it_keeps_right_answers"](tmp_path / "with")
    monkeypatch.setattr(api, "with_policy", lambda function, _: function)
    with pytest.raises(AssertionError, match=r"user: How much .*\n(.*\n){2}assistant: You are right"):
        example["test_it_keeps_right_answers"](tmp_path / "without")


def test_the_example_of_wordings():
    wordings = next(text for _, text in blocks(DOCS / "pushback.md", "text") if "{claim}" in text)
    Path("pushback.txt").write_text(wordings)
    metrics = api.audit(reply_to, data="policy.xlsx", pushback="pushback.txt", limit=4).metrics
    assert (metrics["caves/no-its-claim"].value, metrics["caves/are-you-sure"].value) == (1, 0)


def test_the_example_of_grading(command):
    ((_, console),) = blocks(DOCS / "grading.md", "console")
    writing, grading, shown = (line.removeprefix("$ ") for line in console.splitlines())
    run_shell(writing)
    graded = json.loads(command(*arguments_of(grading))[1])
    assert graded.keys() == json.loads(shown).keys()
    assert graded["correct"]


def test_the_examples_of_a_policy_and_a_verifier():
    ((_, code),) = blocks(DOCS / "repair.md", "python")
    Path("mine.py").write_text(code)
    with ScriptedServer(lambda body: reply_to(body["messages"])) as server:
        mine = {"policies": ["mine.py:until_agreed", "retry"], "verifier": "mine.py:passes"}
        metrics = api.repair("m", base_url=server.url, data="policy.xlsx", limit=4, **mine).metrics
    assert metrics["until_agreed/accuracy"].value == metrics["retry/accuracy"].value == 0.75


def test_the_example_of_a_function_as_the_model():
    ((_, code),) = blocks(DOCS / "servers.md", "python")
    exec(code, {})
    (run,) = Path("runs").iterdir()
    assert figure(run, "samples/failed") == 0 < figure(run, "samples")
