"""A scripted reasoner slips at a known step. A turn added just before that step usually rescues it."""

import asyncio
import json
import random
import re
import shutil

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from scripted_server import ScriptedServer
from transformers import AutoConfig, AutoModelForCausalLM

from selfmend import api
from selfmend.chat import Message, Request
from selfmend.models.scripted import ScriptedModel
from selfmend.repair.catalogue import Options, find_policy
from selfmend.repair.encoder import Encoder
from selfmend.repair.head import Head
from selfmend.repair.upturn import INSTRUCTION

SOUND = ("There are {} hours in 1 day.", "So {} feet are left.", "Convert {} weeks.", "We have {} cups.")
SLIPS = ("Maybe {}? A guess.", "A guess: {}, maybe.")


def reasoning(number):
    """The first reply, and what comes before its slip. Every second problem has one."""
    rng = random.Random(number)
    steps = [rng.choice(SOUND).format(rng.randint(2, 99)) for _ in range(rng.randint(4, 6))]
    slip = rng.randrange(1, len(steps)) if number % 2 else None
    if slip:
        steps[slip] = rng.choice(SLIPS).format(rng.randint(2, 99))
    answer = rng.randint(100, 999) if slip else gold(number)
    return "\n\n".join([*steps, f"The answer is {answer}."]), "\n\n".join(steps[:slip]) if slip else None


def gold(number):
    return 100 + number * 37 % 900


def reasoner(texts, seed):
    number = int(re.search(r"\d+", texts[0])[0])
    first, rescuable = reasoning(number)
    if INSTRUCTION not in texts[-1]:
        return first
    chance = 0.9 if len(texts) == 3 and texts[1] == rescuable else 0.05
    return f" The answer is {gold(number) if random.Random(seed).random() < chance else 7}."


def scripted():
    def script(request):
        return reasoner(
            [*(m.content for m in request.messages), *filter(None, [request.prefill])], request.seed
        )

    return ScriptedModel(script)


def questions(path, numbers):
    rows = ({"question": f"Solve case {n}.", "answer": str(gold(n))} for n in numbers)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def run(model, out, **flags):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("selfmend.repair.run.open_model", lambda *_: model)
        return api.repair("scripted", out=out, **flags)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory, tiny_model):
    """Random, at the usual scale of weights. The shared tiny model's scale scrambles which token was read."""
    folder = shutil.copytree(tiny_model(), tmp_path_factory.mktemp("encoder") / "model")
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(folder, initializer_range=0.02)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def flags(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("questions")
    return {
        "data": questions(folder / "test.jsonl", range(1000, 1100)),
        "train_data": questions(folder / "train.jsonl", [*range(200), 1000]),
        "encoder": encoder,
        "continuations": 2,
        "ablations": True,
        "policies": ["upturn"],
    }


@pytest.fixture(scope="module")
def trained(tmp_path_factory, flags):
    return run(scripted(), tmp_path_factory.mktemp("upturn") / "run", **flags)


def test_the_head_finds_the_rescuable_cut_in_unseen_replies(trained):
    score = Options(head=trained.folder).upturn.score

    async def hits():
        cases = {number: reasoning(number) for number in range(2001, 2400, 2)}
        return [
            (await score(f"Solve case {number}.", text)).best_cut == len(kept)
            for number, (text, kept) in cases.items()
        ]

    found = asyncio.run(hits())
    assert sum(found) >= 0.9 * len(found)


def test_the_gate_beats_chance(trained):
    assert trained.metrics["upturn/touched/failed"].low > trained.metrics["upturn/touched/right"].high


def test_upturn_beats_voting_and_each_ablation_but_not_hindsight(trained):
    metrics = trained.metrics
    assert trained.verdict.startswith("Use upturn: it beat the first reply, and voting at equal tokens.")
    assert metrics["upturn/gain_over_mean_cut"].low > 0
    for name in ("random", "fixed", "restart", "inline"):
        assert metrics[f"upturn-{name}/gain_over_upturn"].high < 0
        assert metrics[f"upturn-{name}/touched/failed"] == metrics["upturn/touched/failed"]
    assert metrics["upturn-hindsight/gain_over_upturn"].value >= 0
    page = (trained.folder / "report.html").read_text()
    assert "upturn-hindsight (an upper bound)" in page
    assert "1 training problems were left out" in page


def test_the_gate_is_paid_for_even_where_it_touches_nothing(trained):
    request = Request((Message("user", "Solve case 4."),))
    policy = find_policy("upturn", Options(head=trained.folder, gate_threshold=0))
    outcome = asyncio.run(policy.apply(request, scripted().generate))
    ((_, first),) = outcome.exchanges
    assert outcome.prompt_tokens > first.prompt_tokens + first.completion_tokens


def test_a_verifier_takes_the_place_of_the_gate_and_picks_among_repairs(trained):
    def verifier(question, reply):
        return reply.endswith("is 2.")

    texts = iter(["A.\n\nIt is 0.", "It is 1.", "It is 1.", "It is 2."])
    policy = find_policy(
        "upturn", Options(head=trained.folder, gate_threshold=0, repairs=3, verifier=verifier)
    )
    model = ScriptedModel(lambda _: next(texts))
    assert (
        asyncio.run(policy.apply(Request((Message("user", "?"),)), model.generate)).reply.text == "It is 2."
    )


def test_rollouts_resume_and_can_be_added_to(tmp_path, flags):
    small = flags | {"limit": 4, "ablations": False, "continuations": 1}
    first, second, third = scripted(), scripted(), scripted()
    with pytest.raises(api.SelfmendError, match="Too little to train UPTURN on"):
        run(first, tmp_path / "run", **small, train_problems=6)
    assert run(second, tmp_path / "run", **small, train_problems=30).complete
    assert first.requests
    assert not set(first.requests) & set(second.requests)
    rows = [json.loads(line) for line in flags["train_data"].read_text().splitlines()]
    assert run(third, tmp_path / "run", **small | {"train_data": rows}, train_problems=30).complete
    assert not third.requests
    with pytest.raises(api.SelfmendError, match="trained with --train-problems 30"):
        run(third, tmp_path / "run", **small, train_problems=40)


def test_a_head_moves_to_a_served_model_and_is_not_tested_on_its_own_questions(tmp_path, trained):
    data = questions(tmp_path / "other.jsonl", [0, 1, *range(3000, 3020)])
    with ScriptedServer(
        lambda body: reasoner([m["content"] for m in body["messages"]], body.get("seed"))
    ) as server:
        served = {"data": data, "base_url": server.url, "policies": ["upturn"], "out": tmp_path / "run"}
        with pytest.raises(api.SelfmendError, match="A server gives no hidden states"):
            api.repair("any", **served)
        result = api.repair("any", head=trained.folder / "head.safetensors", **served)
    assert result.metrics["upturn/accuracy"].n == 20
    assert result.metrics["upturn/gain"].value > 0.2


def test_a_head_refuses_another_encoder_a_later_format_and_damage(tmp_path, trained, tiny_model):
    with pytest.raises(api.SelfmendError, match="is not the encoder that this head was trained on"):
        find_policy("upturn", Options(head=trained.folder, encoder=tiny_model("qwen3")))
    stored = trained.folder / "head.safetensors"
    with safe_open(stored, "pt") as file:
        save_file(file.get_tensors(), tmp_path / "later", {"selfmend_head": '{"format": 2}'})
        save_file(file.get_tensors(), tmp_path / "foreign")
        not_numbers = {name: tensor * torch.nan for name, tensor in file.get_tensors().items()}
        save_file(not_numbers, tmp_path / "nan", file.metadata())
    (tmp_path / "cut").write_bytes(stored.read_bytes()[:5000])
    with pytest.raises(api.SelfmendError, match="has format 2, from a later selfmend"):
        Head.load(tmp_path / "later")
    for name in ("foreign", "nan", "cut", "absent"):
        with pytest.raises(api.SelfmendError, match="missing, damaged or not an UPTURN head"):
            Head.load(tmp_path / name)


def test_the_encoder_follows_dtype(tiny_model):
    whole, rounded = (
        Encoder(tiny_model(), "cpu", dtype).read("What is 2 + 2?", "It is 4.").whole
        for dtype in ("float32", "4bit")
    )
    assert not torch.allclose(whole, rounded, atol=1e-3)
    assert torch.cosine_similarity(whole, rounded, dim=0) > 0.8
