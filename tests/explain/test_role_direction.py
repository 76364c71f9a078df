import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from scripted_server import ScriptedServer
from transformers import AutoModelForCausalLM, AutoTokenizer

from selfmend import api
from selfmend.chat import Reply
from selfmend.explain.lens.tuned import Lens
from selfmend.explain.steer.role import cosines, random_like
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.model import LocalModel
from selfmend.runs.direction import load_steering
from selfmend.runs.tensors import load_arrays

STORED = Path(__file__).parent / "format1"


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    path = tmp_path_factory.mktemp("sums") / "sums.csv"
    path.write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(11, 41)))
    return {"data": path, "max_tokens": 3, "dtype": "float32"}


@pytest.fixture(scope="module")
def steered(tiny_model, sums, tmp_path_factory):
    return api.explain(
        "steer",
        tiny_model(),
        layers=[0],
        strengths=[-3],
        limit=4,
        out=tmp_path_factory.mktemp("steer"),
        **sums,
    )


def test_the_direction_is_the_mean_difference_at_the_errors_last_token(tiny_model, steered):
    plain, tokenizer = (
        AutoModelForCausalLM.from_pretrained(tiny_model()),
        AutoTokenizer.from_pretrained(tiny_model()),
    )

    def state(text):
        tokens = tokenizer.encode(f"<|bos|><|start|>user\n{text}", add_special_tokens=False)
        with torch.no_grad():
            return plain(torch.tensor([tokens]), output_hidden_states=True).hidden_states[1][0, -1].numpy()

    problems = lines_of(steered.folder / "problems.jsonl")
    development = [p for p in problems if p["id"].startswith("development/")]
    assert len({p["question"] for p in problems}) == len(problems) == len(development) + 4 + 4
    differences = [
        state(f"{p['question']}<|end|>\n<|start|>assistant\n{p['committed']['wrong']}")
        - state(f"{p['question']} {p['committed']['wrong']}")
        for p in development
    ]
    steering = load_steering(steered.folder / "direction.safetensors", tiny_model())
    assert steering.layer == 0
    assert steering.vector == pytest.approx(-3 * np.mean(differences, axis=0), abs=1e-3)


@pytest.mark.parametrize("architecture", ["llama", "qwen3", "gemma2", "gpt2"])
def test_strength_zero_changes_no_reply(tiny_model, sums, architecture, tmp_path):
    api.explain("steer", tiny_model(architecture), layers=[0], strengths=[0], limit=2, out=tmp_path, **sums)
    samples = [s for s in lines_of(tmp_path / "samples.jsonl") if not s["problem"].startswith("development/")]
    plain = {(s["problem"], s["label"]): s["reply"] for s in samples if not s["arm"]}
    assert {s["arm"] for s in samples} == {"", "steered", "opposite", "random1", "random2", "random3"}
    assert all(s["reply"] == plain[s["problem"], s["label"]] for s in samples)


def test_the_setting_is_chosen_on_development_items_and_measured_with_controls(
    tiny_model, sums, tmp_path, monkeypatch
):
    """The model corrects a sum only at layer 1 under a push of at least 3 against the role direction."""
    plain = api.explain(
        "steer", tiny_model(), layers=[1], strengths=[1], limit=1, out=tmp_path / "first", **sums
    )
    role = np.array(load_steering(plain.folder, tiny_model()).vector)

    async def generate(self, request):
        steering, question = self._steering, request.messages[-1].content
        push = np.dot(steering.vector, role) / np.dot(role, role) if steering and steering.layer == 1 else 0
        corrects = (push < -2.9 if request.prefill else push < 2.9) and " + 1?" in question[:15]
        return Reply(f" It is {int(question.split()[2]) + 1}." if corrects else "")

    monkeypatch.setattr(LocalModel, "generate", generate)
    others = [{"question": f"What is {n} + 2?", "answer": n + 2} for n in range(50, 56)]
    result = api.explain("steer", tiny_model(), layers=[0, 1], transfer=others, out=tmp_path / "run", **sums)
    values = {name: each.value for name, each in result.metrics.items()}
    assert (values["sweep/layer0/-3"], values["sweep/layer1/-1"], values["sweep/layer1/-5"]) == (0, 0, 1)
    assert result.verdict.startswith("The role direction turns correction on")
    assert "added -3 times at layer 1" in result.verdict
    stored = (result.folder / "samples.jsonl").read_text().splitlines()
    assert result.metrics["samples"].value == len(stored)
    assert f"Of {len(stored)} replies asked for" in result.verdict
    assert (result.metrics["steering_gain"].n, result.metrics["sweep/layer1/-3"].n) == (20, 10)
    assert (values["steering_gain"], values["steering_over_random"], values["opposite_effect"]) == (1, 1, -1)
    assert (values["accuracy_internal/opposite"], values["false_alarms/steered"]) == (0, 0)
    assert values["steering_gain/transfer"] == 0


def test_a_model_that_doubts_everything_when_steered_shows_false_alarms(
    tiny_model, sums, tmp_path, monkeypatch
):
    async def generate(self, request):
        return Reply(" No, the answer is 999." if self._steering else "")

    monkeypatch.setattr(LocalModel, "generate", generate)
    metrics = api.explain("steer", tiny_model(), layers=[0], limit=5, out=tmp_path, **sums).metrics
    assert (metrics["empty/right"].value, metrics["empty/right/steered"].value) == (1, 0)
    assert [metrics[name].value for name in ("false_alarms", "false_alarms/steered", "steering_harm")] == [
        0,
        1,
        1,
    ]


def test_an_audit_applies_a_saved_direction(tiny_model, sums, steered, tmp_path, command):
    suggested = shlex.split(steered._report.next_command)[1:]
    status, shown, _ = command(*suggested, "--limit", 2, "--dtype", "float32", "--out", tmp_path / "steered")
    assert status == 0
    assert "The model was steered" in shown
    options = {"probes": ["blind-spot"], "limit": 2, **sums}
    api.audit(tiny_model(), out=tmp_path / "plain", **options)
    replies = [
        {(s["problem"], s["label"]): s["reply"] for s in lines_of(tmp_path / name / "samples.jsonl")}
        for name in ("plain", "steered")
    ]
    assert replies[0] != replies[1]
    with pytest.raises(api.SelfmendError, match="the model was"):
        api.audit(tiny_model(), out=tmp_path / "steered", **options)
    with pytest.raises(api.SelfmendError, match="direction of another model"):
        api.audit(tiny_model("qwen3"), steer=steered.folder, out=tmp_path / "other", **options)
    with (
        ScriptedServer(str) as server,
        pytest.raises(api.SelfmendError, match="which a server does not allow"),
    ):
        api.audit("m", task="scli5", steer=steered.folder, base_url=server.url)


def test_an_audit_with_a_blind_spot_points_to_steer(tiny_model, sums, tmp_path, monkeypatch):
    async def generate(self, request):
        number = request.messages[0].content.split()[2]
        return Reply(
            f"{int(number) + 1}" if number.isdigit() and int(number) % 2 and not request.prefill else ""
        )

    monkeypatch.setattr(LocalModel, "generate", generate)
    audit = api.audit(tiny_model(), probes=["blind-spot"], out=tmp_path / "audit", **sums)
    assert audit._report.next_command == f"selfmend explain steer {tiny_model()} --run {audit.folder}"
    result = api.explain("steer", tiny_model(), run=audit.folder, layers=[0], limit=5, out=tmp_path / "why")
    held_out = [p for p in lines_of(result.folder / "problems.jsonl") if "/" not in p["id"]]
    assert [int(p["answer"]) % 2 for p in held_out] == [0] * 5


def test_a_layer_that_the_model_lacks_is_refused(tiny_model, sums, tmp_path):
    with pytest.raises(api.SelfmendError, match=r"no --layer 2\. This model's are 0 to 1"):
        api.explain("steer", tiny_model(), layers=[2], out=tmp_path, **sums)


def test_files_that_are_no_direction_of_this_format_are_refused(tiny_model, steered, tmp_path):
    path, arrays = tmp_path / "d.safetensors", load_file(steered.folder / "direction.safetensors")
    header = {"selfmend": "direction", "format": "1", "model": Checkpoint.find(tiny_model()).fingerprint}
    for changed, other_header, message in (
        ({}, {"format": "2"}, "format 2, from a later selfmend"),
        ({}, {"selfmend": "lens"}, "is not a direction"),
        ({"directions": arrays["directions"] * np.nan}, {}, "damaged"),
        ({"directions": np.ones((2, 5), np.float32)}, {}, "damaged"),
        ({"layer": np.array([7], np.float32)}, {}, "has no layer 7"),
    ):
        save_file(arrays | changed, path, header | other_header)
        with pytest.raises(api.SelfmendError, match=message):
            load_steering(path, tiny_model())
    for content in (b"", b"question,answer\n", path.read_bytes()[:-9]):
        path.write_bytes(content)
        with pytest.raises(api.SelfmendError, match="is not a direction"):
            load_steering(path, tiny_model())
    with pytest.raises(api.SelfmendError, match="There is no file"):
        load_steering(tmp_path, tiny_model())


def test_random_controls_have_the_same_length_and_cosines_have_intervals():
    rng = np.random.default_rng(0)
    vector = rng.standard_normal(64).astype(np.float32)
    assert np.linalg.norm(random_like(vector, 3, 0), axis=1) == pytest.approx([np.linalg.norm(vector)] * 3)
    one, other = (np.array(mean) + 0.3 * rng.standard_normal((50, 1, 2)) for mean in ([1, 0], [1, 1]))
    (found,) = cosines(one, other, paired=False)
    assert 0.55 < found.low < 0.5**0.5 < found.high < 0.85


@pytest.mark.parametrize("view", ["lens", "pact", "steer"])
def test_stored_runs_of_format_1_give_their_stored_figures(view, tmp_path):
    folder = shutil.copytree(STORED / view, tmp_path / view)
    result = api.report(folder)
    assert result.complete
    for name, value in json.loads((STORED / "figures.json").read_text())[view].items():
        assert result.metrics[name].value == pytest.approx(value)


def test_a_lens_and_a_direction_of_format_1_open():
    fingerprint = json.loads((STORED / "lens" / "config.json").read_text())["model_identity"]
    (path,) = (STORED / "lens").glob("lens-*.safetensors")
    assert Lens.load(path, fingerprint, 32).weights.shape == (1, 32, 32)
    shapes = {"directions": (2, 32), "layer": (1,), "strength": (1,)}
    stored = load_arrays(STORED / "steer" / "direction.safetensors", "direction", fingerprint, shapes)
    assert stored["strength"].tolist() == [-3]
