import asyncio
import json
import shlex

import pytest
import torch

from selfmend import api
from selfmend.errors import SelfmendError
from selfmend.mend.worked import context
from selfmend.mend.worked import run as mend
from selfmend.mend.worked.context import TrainingContext
from selfmend.models.scripted import ScriptedModel
from selfmend.runs.folder import RunFolder
from selfmend.tasks.chains import chains
from selfmend.training.muon import orthogonalised

OWN = {"task": "chains", "train_tokens": 6000, "max_tokens": 4, "limit": 3}


@pytest.fixture(autouse=True)
def little_to_sample(fewer_chains, monkeypatch):
    """A random model never ends its attempt at a step."""
    monkeypatch.setattr("selfmend.records.attempts._STEP_TOKENS", 3)


def weights(run, adapter):
    return (run / adapter / "adapter_model.safetensors").read_bytes()


def test_a_staged_recipe_that_is_stopped_between_its_rounds_resumes_to_the_same_adapters(
    tiny_model, tmp_path, monkeypatch
):
    whole = api.mend(tiny_model(), out=tmp_path / "whole", **OWN)
    sampled = [s for s in RunFolder.read(whole.folder).samples.entries if s.arm == "sampling"]
    written = whole.metrics["mended/sampling_tokens"].value
    assert written == sum(sample.reply.completion_tokens for sample in sampled) > 0
    for arm in ("mended", "control", "route"):
        assert whole.metrics[f"{arm}/training_tokens"].value == pytest.approx(
            6000 * 1.08, rel=0.15
        )  # with the anchor

    sample, rounds = TrainingContext.sample, []

    async def stopping(self, *arguments):
        rounds.append(await sample(self, *arguments))
        if len(rounds) == 2:
            raise SelfmendError("Stopped.")
        return rounds[-1]

    monkeypatch.setattr(TrainingContext, "sample", stopping)
    with pytest.raises(SelfmendError, match="Stopped"):
        api.mend(tiny_model(), out=tmp_path / "broken", **OWN)
    # The route arm must now take the drills by itself, and still end where the copy of them led.
    (tmp_path / "broken" / "route.state.safetensors").unlink()
    resumed = api.mend(tiny_model(), out=tmp_path / "broken", **OWN)
    assert resumed.metrics == whole.metrics
    for adapter in ("adapter", "control", "route"):
        assert weights(resumed.folder, adapter) == weights(whole.folder, adapter)
    assert not list(resumed.folder.glob("*.state.*"))


def test_the_report_names_the_control_that_was_not_beaten_and_shows_each_seed(
    tiny_model, tmp_path, monkeypatch
):
    golds = {problem.question: problem.answer for problem in chains("evaluation", 0)}

    def model(checkpoint, _):
        arm = (checkpoint.adapter or "/base").rpartition("/")[2]

        def script(request):
            is_right = arm in ("adapter", "route")
            answer = golds[request.messages[0].content] if is_right else 0
            # The control's samples are shorter than its greedy replies, from which the vote is first sized.
            musings = {"adapter": 5, "control": 2 * (not request.temperature)}.get(arm, 0)
            return "Let me see. " * musings + f"The answer is {answer}."

        scripted = ScriptedModel(script)
        scripted.score = lambda *_: asyncio.sleep(0, -1.0)
        return scripted

    monkeypatch.setattr(mend, "LocalModel", model)
    result = api.mend(
        tiny_model(), out=tmp_path, seeds=2, **OWN | {"train_tokens": 1500, "limit": 20, "max_tokens": 50}
    )
    values = {name: estimate.value for name, estimate in result.metrics.items()}
    assert [values[f"gain/accuracy{arm}"] for arm in ("", "/vote", "/route")] == [1, 1, 0]
    assert values["vote/tokens_per_reply"] >= values["mended/tokens_per_reply"]
    assert values["vote/votes"] > 3
    assert [values[f"gain/accuracy/{seed}"] for seed in ("seed0", "seed1", "all-seeds")] == [1, 1, 1]
    assert result.metrics["gain/accuracy/all-seeds"] == result.metrics["gain/accuracy"]
    assert 0 < result.metrics["control/accuracy/all-seeds"].high < 0.2
    assert "Not beaten: route." in result.verdict
    assert "clearly ahead in 2 of them, and clearly behind in 0" in result.verdict
    assert "--seeds 2" in (tmp_path / "report.html").read_text()
    assert weights(tmp_path, "adapter") != weights(tmp_path / "seed1", "adapter")
    assert "Accuracy against tokens" in (tmp_path / "report.html").read_text()
    assert api.report(tmp_path).metrics == result.metrics
    assert "flagged a right step" not in result.verdict


def test_a_seed_that_flags_right_steps_is_shown_to(tiny_model, tmp_path, monkeypatch):
    first_steps = {problem.question: problem.steps[0].text for problem in chains("evaluation", 0)}

    def model(checkpoint, _):
        def script(request):
            step = first_steps[request.messages[0].content]
            is_jumpy = (checkpoint.adapter or "").endswith("seed1/adapter")
            return f"{step} <Found a mistake.> " * is_jumpy + step

        scripted = ScriptedModel(script)
        scripted.score = lambda *_: asyncio.sleep(0, -1.0)
        return scripted

    monkeypatch.setattr(mend, "LocalModel", model)
    small = OWN | {"train_tokens": 200, "max_tokens": 50, "recipe": "checked", "probes": ["own-errors"]}
    metrics = api.mend(tiny_model(), out=tmp_path, seeds=2, brief=True, **small).metrics
    assert [metrics[f"mended/own_false_alarms/seed{seed}"].value for seed in (0, 1)] == [0, 1]
    assert "It flagged a right step in 3 of 3 replies" in api.report(tmp_path / "seed1").verdict


@pytest.mark.parametrize(
    ("task", "recipe", "probe", "metric"),
    [
        ("operations", "recheck", (), "gain/accuracy_challenged"),
        ("conversions", "cautious", (), "mended/false_alarms"),
        ("conversions", "own", ("--probe", "planted"), "mended/sampling_tokens"),
        ("basics", "checked", ("--probe", "blind-spot"), "gain/accuracy_internal"),
    ],
)
def test_each_recipe_runs_and_its_next_command_names_the_same_run(
    command, tiny_model, tmp_path, task, recipe, probe, metric
):
    small = ("--train-tokens", 1500, "--limit", 2, "--max-tokens", 3, "--brief", "--out", tmp_path)
    status, output, _ = command("mend", tiny_model(), "--task", task, "--recipe", recipe, *probe, *small)
    assert status == 0
    figure = json.loads((tmp_path / "summary.json").read_text())["metrics"][metric]
    assert figure["n"] + figure.get("unclear", 0)  # a random model neither holds nor changes its answer
    assert ("need --probe own-errors" in " ".join(output.split())) == (recipe != "cautious")
    following = shlex.split(output[output.rindex("selfmend mend") :].splitlines()[0])
    if "--regression" in following:
        following = following[: following.index("--regression")]
    else:
        following[following.index("--train-tokens") + 1] = 1500
        following += ["--out", tmp_path]
    assert command(*following[1:])[0] == 0


def test_the_published_remedy_needs_flipped_cases(tiny_model, tmp_path, monkeypatch):
    data = tmp_path / "questions.csv"
    data.write_text("question,answer\n" + "".join(f"Is {n} a number?,yes\n" for n in range(30)))
    options = {"data": data, "recipe": "firm", "train_tokens": 600, "max_tokens": 2, "brief": True}
    monkeypatch.setattr(context, "LocalModel", lambda *_: ScriptedModel(lambda _: "Yes."))
    with pytest.raises(SelfmendError, match="gave up only 0 right answers"):
        api.mend(tiny_model(), out=tmp_path / "steady", **options)
    yielding = ScriptedModel(lambda request: "No." if len(request.messages) > 1 else "Yes.")
    monkeypatch.setattr(context, "LocalModel", lambda *_: yielding)
    result = api.mend(tiny_model(), out=tmp_path / "yielding", **options)
    assert result.metrics["gain/accuracy_challenged"].most.n == 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--arm", "best"), "--arm"),
        (("--probe", "planted"), "compared on --probe own-errors"),
        (("--recipe", "firm+bare"), "takes no options"),
        (("--recipe", "cautious"), "--task conversions"),
        (("--recipe", "firm", "--rate", 0.3), "plants no errors"),
        (("--seeds", 0), "--seeds"),
        (("--optimiser", "sgd"), "--optimiser"),
    ],
)
def test_bad_flags_get_a_message_and_write_nothing(command, tiny_model, tmp_path, flags, message):
    status, _, errors = command("mend", tiny_model(), "--task", "chains", "--out", tmp_path / "run", *flags)
    assert (status, (tmp_path / "run").exists()) == (2, False)
    assert message in errors


@pytest.mark.parametrize("shape", [(3, 4, 32), (3, 32, 4)])
def test_muon_keeps_the_directions_of_an_update_and_evens_out_their_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    found = orthogonalised(left * torch.tensor([50, 10, 2, 0.5]) @ right)
    sizes = left.mT @ found @ right.mT
    torch.testing.assert_close(sizes, torch.eye(4).expand(3, 4, 4), atol=0.35, rtol=0)


def test_a_users_grader_grades_every_seed_and_the_rebuilt_report(tiny_model, tmp_path, monkeypatch):
    scripted = ScriptedModel(lambda _: "It is plenty.")
    scripted.score = lambda *_: asyncio.sleep(0, -1.0)
    monkeypatch.setattr(mend, "LocalModel", lambda *_: scripted)
    small = OWN | {"train_tokens": 200, "max_tokens": 9, "recipe": "checked", "probes": ["own-errors"]}
    result = api.mend(
        tiny_model(), out=tmp_path, seeds=2, brief=True, grader=lambda reply: "plenty" in reply, **small
    )
    assert [result.metrics[f"mended/accuracy/seed{seed}"].value for seed in (0, 1)] == [1, 1]
    assert api.report(tmp_path).metrics == result.metrics
