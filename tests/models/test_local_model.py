import asyncio
import random
import shutil
import sys
from dataclasses import replace

import psutil
import pytest
import torch
from transformers import AutoModelForCausalLM

from selfmend.chat import Message, Request
from selfmend.errors import SelfmendError, UnanswerableError
from selfmend.models.local import batchers, cache, drafting, packing
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.linear import speed_up_inference
from selfmend.models.local.model import LocalModel
from selfmend.tasks.conversions import conversions

CPU = Hardware.choose("cpu", "float32")
PACKED, PLAIN = ["llama", "qwen3", "gemma3_text", "gpt2"], ["gemma2", "lfm2"]


def requests(count, **options):
    rng = random.Random(0)
    return [
        Request(
            (Message("user", problem.question * rng.choice((1, 1, 3))),),
            prefill=rng.choice(("", problem.steps[0].text)),
            **{"max_tokens": rng.randint(1, 14), **options},
        )
        for problem in conversions("development", 0)[:count]
    ]


def replies(name, asked, hardware=CPU, one_by_one=False):
    model = LocalModel(Checkpoint.find(name), hardware)

    async def ask():
        try:
            if one_by_one:
                return [await model.generate(request) for request in asked]
            return await asyncio.gather(*map(model.generate, asked))
        finally:
            await model.close()

    return asyncio.run(ask()), model.notes


def reference_texts(name, asked):
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    renderer = Checkpoint.find(name).load_renderer(thinking=False)
    for request in asked:
        prompt = renderer.encode(renderer.prompt(request.messages, request.prefill))
        tokens = torch.tensor([prompt])
        output = model.generate(
            tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=request.max_tokens, do_sample=False
        )
        yield renderer.decode(
            prompt, [t for t in output[0, len(prompt) :].tolist() if t not in renderer.end_tokens]
        )


@pytest.mark.parametrize("architecture", PACKED + PLAIN)
def test_greedy_text_in_a_batch_equals_transformers_alone(tiny_model, architecture):
    asked = requests(24)
    found, notes = replies(tiny_model(architecture), asked)
    assert [reply.text for reply in found] == list(reference_texts(tiny_model(architecture), asked))
    assert len({reply.text for reply in found}) > 12
    assert any("cannot be packed" in note for note in notes) == (architecture in PLAIN)


@pytest.mark.parametrize("architecture", PACKED)
def test_the_plain_products_of_bfloat16_give_the_same_text(tiny_model, monkeypatch, architecture):
    """They are run in float32, where rounding cannot hide a fault."""
    asked = requests(24)
    expected, _ = replies(tiny_model(architecture), asked)
    monkeypatch.setattr(packing, "prefers_plain_products", lambda _: True)
    assert replies(tiny_model(architecture), asked) == (expected, [])


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text"])
def test_the_whole_slots_of_a_gpu_give_the_same_text(tiny_model, monkeypatch, architecture):
    asked = requests(24)
    monkeypatch.setattr(cache, "_SHORT_SEQUENCE", 16)  # so that the ragged way has several groups
    expected, _ = replies(tiny_model(architecture), asked)
    for module in (cache, batchers):
        monkeypatch.setattr(module, "reads_ragged", lambda _: False)
    assert replies(tiny_model(architecture), asked) == (expected, [])


@pytest.mark.parametrize("temperature", [0.0, 0.05])
def test_drafts_save_passes_and_change_no_reply(tiny_model, monkeypatch, temperature):
    """Each prompt is asked again with the start of its reply, to read what drafts left in the cache."""
    asked = requests(3, max_tokens=90, temperature=temperature)
    firsts, _ = replies(tiny_model(), asked)
    asked += [
        replace(each, prefill=each.prefill + reply.text[:40])
        for each, reply in zip(asked, firsts, strict=True)
    ]
    original, passes = batchers.packed_logits, []

    def counting(model, layout, places):
        passes.append(len(places))
        return original(model, layout, places)

    monkeypatch.setattr(batchers, "packed_logits", counting)
    monkeypatch.setattr(drafting, "_LEAST_CHANCE", 0.0)
    drafted, _ = replies(tiny_model(), asked, one_by_one=True)
    with_drafts, passes[:] = list(passes), []
    monkeypatch.setattr(drafting, "LONGEST_DRAFT", 0)
    assert replies(tiny_model(), asked, one_by_one=True)[0] == drafted
    assert len(with_drafts) < len(passes) < sum(with_drafts)  # some guesses were right, and some wrong


def test_rounding_leaves_the_real_model_room_to_be_packed(monkeypatch):
    """An adapter can double the error, and a model that fails this check is several times slower."""
    monkeypatch.setitem(packing._TOLERANCE, torch.bfloat16, packing._TOLERANCE[torch.bfloat16] / 2)
    checkpoint = Checkpoint.find("HuggingFaceTB/SmolLM2-135M-Instruct")
    model = checkpoint.load_merged(torch.device("cpu"), torch.bfloat16, False)
    assert packing.switch_to_packing(model, speed_up_inference)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the process's memory maps.")
def test_a_packed_model_no_longer_holds_its_weights_file_in_memory(tiny_model, tmp_path):
    def is_mapped():
        return any(str(tmp_path) in each.path for each in psutil.Process().memory_maps())

    checkpoint = Checkpoint.find(str(shutil.copytree(tiny_model(), tmp_path / "model")))
    model = checkpoint.load_merged(CPU.device, CPU.dtype)
    assert is_mapped()
    assert packing.switch_to_packing(model, speed_up_inference)
    assert not is_mapped()


@pytest.mark.parametrize(("place", "is_packed"), [(1, True), (3, False), (-1, False)])
def test_a_difference_at_the_first_tokens_alone_does_not_prevent_packing(tiny_model, place, is_packed):
    def disturb(model):
        def scaled(_, __, hidden):
            hidden[0, place] *= 1.01

        model.model.norm.register_forward_hook(scaled)

    model = Checkpoint.find(tiny_model("llama")).load_merged(torch.device("cpu"), torch.float32, False)
    assert bool(packing.switch_to_packing(model, disturb)) == is_packed


def test_the_real_model_gives_the_text_of_transformers():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    asked = requests(4, max_tokens=12)
    found, notes = replies(name, asked)
    assert [reply.text for reply in found] == list(reference_texts(name, asked))
    assert notes == []


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text"])
def test_a_cache_that_must_evict_and_prompts_read_in_pieces_change_nothing(tiny_model, architecture):
    class Cramped(Hardware):
        tokens_per_pass = 9

        def cache_bytes(self):
            return 256 * 700  # five slots at first, and fewer once a reply outgrows them

    asked = requests(8, max_tokens=160)
    roomy, _ = replies(tiny_model(architecture), asked)
    cramped, _ = replies(tiny_model(architecture), asked, Cramped(CPU.device, CPU.dtype))
    assert cramped == roomy
    assert max(reply.prompt_tokens + reply.completion_tokens for reply in roomy) > 192


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_a_sample_depends_on_its_seed_and_not_on_its_neighbours(tiny_model, architecture):
    request = requests(1, temperature=1.0, max_tokens=10)[0]
    asked = [replace(request, seed=seed) for seed in range(5)]
    together, _ = replies(tiny_model(architecture), asked + requests(10, temperature=0.7))
    alone, _ = replies(tiny_model(architecture), asked, one_by_one=True)
    assert together[:5] == alone
    assert len({reply.text for reply in alone}) == 5


def test_samples_follow_the_tempered_distribution(tiny_model):
    request = requests(1, max_tokens=1)[0]
    renderer = Checkpoint.find(tiny_model()).load_renderer(thinking=False)
    prompt = renderer.encode(renderer.prompt(request.messages, request.prefill))
    logits = AutoModelForCausalLM.from_pretrained(tiny_model())(torch.tensor([prompt])).logits[0, -1].detach()
    texts = [renderer.decode(prompt, [token]) for token in range(len(logits))]
    likeliest = texts[logits.argmax()]
    expected = sum(
        p for p, text in zip((logits / 0.5).softmax(0).tolist(), texts, strict=True) if text == likeliest
    )
    found, _ = replies(tiny_model(), [replace(request, temperature=0.5, seed=seed) for seed in range(1500)])
    assert 0.1 < expected < 0.9
    assert sum(reply.text == likeliest for reply in found) / 1500 == pytest.approx(expected, abs=0.04)


def test_a_stop_ends_its_own_row_and_only_in_new_text(tiny_model):
    asked = requests(2, max_tokens=14)
    (first, second), _ = replies(tiny_model(), asked)
    stop = next(first.text[n : n + 2] for n in range(3, 99) if first.text[n : n + 2].isascii())
    in_prompt_only = asked[1].messages[0].content[:12]
    found, _ = replies(
        tiny_model(), [replace(asked[0], stop=(stop,)), replace(asked[1], stop=(in_prompt_only,))]
    )
    assert (found[0].text, found[0].truncated) == (first.text.partition(stop)[0], False)
    assert found[1] == second
    assert second.truncated


@pytest.fixture
def computed(monkeypatch):
    """The tokens that the model was run on, with no drafts."""
    monkeypatch.setattr(drafting, "LONGEST_DRAFT", 0)
    computed = []
    original = batchers.packed_logits

    def counting(model, layout, places):
        computed.extend(layout.tokens)
        return original(model, layout, places)

    monkeypatch.setattr(batchers, "packed_logits", counting)
    return computed


def test_a_greedy_reply_retraces_a_sample_for_nothing_and_leaves_it_where_it_must(tiny_model, computed):
    greedy = requests(6, max_tokens=12)
    expected = list(reference_texts(tiny_model(), greedy))
    sampled = [replace(request, temperature=0.1) for request in greedy]
    found, _ = replies(tiny_model(), sampled + greedy, one_by_one=True)
    assert [reply.text for reply in found[6:]] == expected
    agreeing = [n for n in range(6) if found[n].text == expected[n]]
    assert 0 < len(agreeing) < 6
    computed.clear()
    (sample, _), _ = replies(tiny_model(), [sampled[agreeing[0]], greedy[agreeing[0]]], one_by_one=True)
    assert len(computed) == sample.prompt_tokens + sample.completion_tokens - 1


def test_a_prefix_in_the_cache_is_not_computed_again(tiny_model, computed):
    request = requests(1, max_tokens=1)[0]
    (first, second), _ = replies(
        tiny_model(), [request, replace(request, prefill=request.prefill + " 7")], one_by_one=True
    )
    assert len(computed) == second.prompt_tokens > first.prompt_tokens


def test_branches_of_more_conversations_than_slots_compute_each_beginning_once(tiny_model, computed):
    class ThreeSlots(Hardware):
        def cache_bytes(self):
            return 256 * 128 * 3

    model = LocalModel(Checkpoint.find(tiny_model()), ThreeSlots(CPU.device, CPU.dtype))
    prompts = []

    async def ask(*texts, reply_length=3):
        roles = ("user", "assistant") * 2
        request = Request(tuple(map(Message, roles, texts)), max_tokens=reply_length)
        prompts.append(model._encode(model._prompt(request)))
        await model.generate(request)

    async def conversation(number):
        question = f"{number} hours and 20 minutes are how many minutes? " * 3
        await ask(question, reply_length=1 + number % 3)
        await asyncio.gather(*(ask(question, "It is 9.", objection) for objection in ("No.", "Sure?", "7!")))

    async def run():
        await asyncio.gather(*map(conversation, range(9)))

    asyncio.run(run())
    beginnings = {tuple(prompt[:end]) for prompt in prompts for end in range(1, len(prompt) + 1)}
    assert len(beginnings) <= len(computed) <= 1.05 * len(beginnings) + 2 * len(prompts)


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_score_is_the_log_probability_of_the_continuation(tiny_model, architecture):
    checkpoint = Checkpoint.find(tiny_model(architecture))
    request = Request((Message("user", "How many?"),), prefill="There are")
    renderer = checkpoint.load_renderer(thinking=False)
    prompt = renderer.prompt(request.messages, request.prefill)
    tokens = torch.tensor([renderer.encode(prompt + " 60 minutes")])
    labels = tokens.clone()
    labels[0, : len(renderer.encode(prompt))] = -100
    loss = AutoModelForCausalLM.from_pretrained(checkpoint.base)(tokens, labels=labels).loss.item()
    found = asyncio.run(LocalModel(checkpoint, CPU).score(request, " 60 minutes"))
    assert found == pytest.approx(-loss * int((labels != -100).sum()), rel=1e-4)


def test_the_context_refuses_a_long_prompt_and_cuts_a_long_reply(tiny_model):
    name = tiny_model("gpt2", context=48)
    with pytest.raises(UnanswerableError, match="context of 48"):
        replies(name, [Request((Message("user", "many words " * 40),))])
    (reply,), _ = replies(name, [Request((Message("user", "Hi"),), max_tokens=500)])
    assert (reply.prompt_tokens + reply.completion_tokens, reply.truncated) == (48, True)


def test_bfloat16_takes_the_packed_path(tiny_model):
    found, notes = replies(tiny_model(), requests(3, max_tokens=4), Hardware.choose("cpu", "bfloat16"))
    assert notes == []
    assert [reply.completion_tokens for reply in found] == [4, 4, 4]


def test_other_weights_under_the_same_name_are_another_model(tmp_path):
    from tiny_models import save_tiny_model

    before = Checkpoint.find(save_tiny_model(tmp_path, seed=0)).fingerprint
    assert Checkpoint.find(save_tiny_model(tmp_path, seed=0)).fingerprint == before
    assert Checkpoint.find(save_tiny_model(tmp_path, seed=1)).fingerprint != before


def test_a_name_that_is_no_model_names_the_fix(tmp_path):
    (tmp_path / "adapter").mkdir()
    with pytest.raises(SelfmendError, match=r"Did you mean .*adapter"):
        Checkpoint.find(str(tmp_path))
    with pytest.raises(SelfmendError, match="There is no folder"):
        Checkpoint.find(str(tmp_path / "missing"))
    with pytest.raises(SelfmendError, match=r"Cannot find the model .* hub id"):
        Checkpoint.find("not a name")
    with pytest.raises(SelfmendError, match="no device 'tpu'"):
        Hardware.choose("tpu")
