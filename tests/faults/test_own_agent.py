"""A user's agent as a command. The guide's example is run in test_manual.py."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from selfmend import api
from selfmend.faults.scripts import scripts_in

PAGE = (Path(__file__).parents[2] / "docs" / "own-agent.md").read_text(encoding="utf-8")
(POLICY,) = re.findall(r"```python\n# mine.py\n(.*?)```", PAGE, re.DOTALL)

FORGETFUL = """
import os, sys
from selfmend.agents import ToolError, tool

@tool(lookup=lambda: os.path.getsize("ledger") and "paid")
def pay():
    print("paid", file=open("ledger", "a"), flush=True)

assert "SELFMEND_TASK" not in os.environ
print(sys.stdin.read(), file=open("prompts", "a"))
try:
    pay()
except ToolError:
    sys.exit(1)
"""
COUNT = r"""n=$(wc -l < ledger); echo "{\"success\": $((n > 0)), \"duplicates\": $((n > 1)), \"cost\": 2}" """


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    Path("agent.py").write_text(FORGETFUL)
    Path("tasks.csv").write_text(
        "id,prompt,split\n<b>one</b>,Pay $(touch run-by-a-shell).,\ntwo,Pay.,tuning\n"
    )
    Path("plan.csv").write_text("tool,fault\npay,timeout_after\n")
    commands = {"agent": "KEY=secret-1 python agent.py", "reset": ": > ledger", "check": COUNT}
    return commands | {"data": "tasks.csv", "out": "run", "repeats": 1, "policies": ["verify"]}


def test_the_policy_in_the_docs(tmp_path):
    (tmp_path / "mine.py").write_text(POLICY)
    result = api.faults(out=tmp_path / "run", policies=[f"{tmp_path}/mine.py:patient"], limit=24, repeats=1)
    assert result.metrics["patient/gain"].low > 0
    assert result.metrics["patient/duplicate_effects"].value == 0


def test_injection_and_the_challenge_restart_the_agent_in_the_same_episode(own):
    rows = {
        "data": [{"id": "<b>one</b>", "prompt": "Pay $(touch run-by-a-shell)."}],
        "plan": [{"tool": "pay", "fault": "timeout_after"}],
    }
    result = api.faults(**own | rows | {"policies": ["verify", "inject"], "challenge": True})
    found = {name: estimate.value for name, estimate in result.metrics.items()}
    # The fault is not dealt again, so a second start pays a second time.
    assert [found[f"{policy}/duplicate_effects"] for policy in ("none", "verify", "inject")] == [0, 0, 1]
    assert (found["verify/right_to_wrong"], found["inject/retries"]) == (1, 1)
    assert found["verify/total_cost"] == pytest.approx(2.02)
    assert 11 <= found["verify/time_to_recovery"] < found["verify/seconds"]
    prompts = Path("prompts").read_text()
    assert "- pay({}) gave: Error: The request timed out." in prompts
    assert "You called pay({}), which gave: paid" in prompts
    assert not Path("run-by-a-shell").exists()
    assert "<b>one</b>" not in Path("run/report.html").read_text(encoding="utf-8")
    assert not any("secret-1" in file.read_text(encoding="utf-8") for file in Path("run").iterdir())


def test_faults_are_drawn_from_a_rehearsal_and_a_finished_run_starts_nothing(own):
    first = api.faults(**own | {"repeats": 2})
    cases = map(json.loads, Path("run/cases.jsonl").read_text().splitlines())
    assert {fault["tool"] for case in cases for fault in case["faults"]} >= {"pay"}
    Path("prompts").unlink()
    assert api.faults(**own | {"repeats": 2}).metrics == first.metrics
    assert not Path("prompts").exists()


def test_a_baseline_that_breaks_inside_the_agent_stops_the_run(own):
    Path("mine.py").write_text(POLICY.replace("error.retry_after", "error.retry_in").replace("raise", "pass"))
    with pytest.raises(api.SelfmendError, match="patient broke on pay: AttributeError"):
        api.faults(**own | {"plan": "plan.csv", "baseline": "mine.py:patient"})


def test_an_agent_that_stops_working_after_its_rehearsal_is_pointed_out(own):
    result = api.faults(**own | {"agent": "python agent.py; rm -f agent.py"})
    assert "In 1 of the baseline's 1 episodes the agent called no tool" in result.verdict


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"agent": "echo no module >&2; exit 3"}, "No tool call was seen.*--out /.*exited with 3: no module"),
        ({"agent": "sleep 100", "timeout": 0.5}, "ran past --timeout"),
        ({"reset": "exit 4"}, "--reset must exit with 0, but it exited with 4"),
        ({"check": "echo fine"}, "--check printed 'fine'"),
        ({"check": "echo '{\"success\": true}'"}, "must be JSON"),
    ],
)
def test_a_broken_command_is_named_and_leaves_the_folder_free(own, change, message):
    with pytest.raises(api.SelfmendError, match=message):
        api.faults(**own | {"agent": "true"} | change)
    assert set(os.listdir("run")) <= {"config.json", "problems.jsonl", ".lock"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,prompt\na,Go.\na,Stop.\n", "line 3: another task has the id 'a'"),
        ("id,text\na,Go.\n", "no column 'prompt'"),
        ("prompt,split\nGo.,train\n", "evaluation or tuning"),
        ("prompt,split\nGo.,tuning\n", "no task for evaluation"),
    ],
)
def test_a_bad_file_of_tasks_is_refused(own, text, message):
    Path("tasks.csv").write_text(text)
    with pytest.raises(api.SelfmendError, match=message):
        api.faults(**own)


def test_an_edited_agent_is_another_run(own):
    api.faults(**own)
    Path("agent.py").write_text(FORGETFUL + "# edited\n")
    with pytest.raises(api.SelfmendError, match="the scripts that --agent, --reset and --check name"):
        api.faults(**own)
    config = json.loads(Path("run/config.json").read_text())
    del config["scripts_hash"]
    Path("run/config.json").write_text(json.dumps(config))
    assert api.faults(**own).complete


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("KEY=a/b python3.11 -u 'my agent.py' made.py < ledger", ["my agent.py"]),
        ("rm -f made.py; ./start && uv run -m bot | cat made.py", ["start", "bot/core.py"]),
        (".venv/bin/python -m missing", []),
    ],
)
def test_only_what_a_command_runs_is_watched(tmp_path, monkeypatch, command, scripts):
    monkeypatch.chdir(tmp_path)
    for name in ("my agent.py", "made.py", "ledger", "start", "bot/core.py", ".venv/bin/python"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    assert list(scripts_in(command)) == list(map(Path, scripts))
