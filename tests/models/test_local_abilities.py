"""Steering, streaming, ranking and scoring in a local model."""

import asyncio
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

from selfmend.chat import Message, Request
from selfmend.errors import SelfmendError
from selfmend.models.local import batchers
from selfmend.models.local.blocks import blocks_of
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.model import LocalModel
from selfmend.models.steering import Steering

CPU = Hardware.choose("cpu", "float32")
REQUEST = Request((Message("user", "How many minutes are there in 3 hours?"),), "There are", max_tokens=12)
PUSH = Steering(0, tuple((20 * torch.randn(32, generator=torch.Generator().manual_seed(0))).tolist()))


def local(name, hardware=CPU):
    return LocalModel(Checkpoint.find(name), hardware)


def together(*calls):
    async def gather():
        return await asyncio.gather(*calls)

    return asyncio.run(gather())


@pytest.fixture
def passes(monkeypatch):
    """The model and the number of tokens of each pass."""
    passes = []
    original = batchers.packed_logits

    def counting(model, layout, places):
        passes.append((model, len(layout.tokens)))
        return original(model, layout, places)

    monkeypatch.setattr(batchers, "packed_logits", counting)
    return passes


def naive_steered_text(name, request, steering):
    model = AutoModelForCausalLM.from_pretrained(name)
    renderer = Checkpoint.find(name).load_renderer(thinking=False)
    prompt = renderer.encode(renderer.prompt(request.messages, request.prefill))

    def add(module, inputs, output):
        hidden = output[0] if isinstance(output, tuple) else output
        hidden[0, len(prompt) - 1] += torch.tensor(steering.vector)

    blocks_of(model)[steering.layer].register_forward_hook(add)
    new = []
    with torch.no_grad():
        while len(new) < request.max_tokens and not renderer.end_tokens.intersection(new):
            new.append(int(model(torch.tensor([prompt + new]), use_cache=False).logits[0, -1].argmax()))
    return renderer.decode(prompt, [token for token in new if token not in renderer.end_tokens])


@pytest.mark.parametrize("architecture", ["llama", "qwen3", "gemma3_text", "gpt2", "gemma2"])
def test_steering_acts_once_on_its_own_request_and_not_at_all_at_zero(tiny_model, architecture):
    name = tiny_model(architecture)
    model = local(name)
    longer = replace(REQUEST, prefill=f"{REQUEST.prefill} 60 minutes")
    (alone,) = together(local(name).generate(REQUEST))
    pushed, plain, zero = together(
        model.steered(PUSH).generate(REQUEST),
        model.generate(REQUEST),
        model.steered(Steering(0, (0.0,) * 32)).generate(REQUEST),
    )
    assert plain == zero == alone != pushed
    assert pushed.text == naive_steered_text(name, REQUEST, PUSH)
    # Its prompt runs through the place where the first was steered.
    assert together(model.steered(PUSH).generate(longer))[0].text == naive_steered_text(name, longer, PUSH)


def test_steered_and_plain_requests_share_no_cache_and_no_hook_is_left(tiny_model, passes):
    model = local(tiny_model())
    once = replace(REQUEST, max_tokens=1)
    (reply,) = together(model.generate(once))
    together(model.steered(PUSH).generate(once))
    assert [tokens for _, tokens in passes] == [reply.prompt_tokens] * 2
    assert not any(module._forward_hooks for module in passes[0][0].modules())
    assert model.steered(PUSH).identity != model.identity
    with pytest.raises(SelfmendError, match="width 3 at layer 0 does not fit"):
        model.steered(Steering(0, (1.0, 2.0, 3.0)))


def test_samples_that_arrive_together_read_their_prompt_once(tiny_model, passes):
    model = local(tiny_model())
    asked = [replace(REQUEST, max_tokens=1, temperature=1.0, seed=seed) for seed in range(8)]
    replies = together(*map(model.generate, asked))
    assert sum(tokens for _, tokens in passes) == replies[0].prompt_tokens + 7


def test_scores_in_a_batch_and_in_pieces_equal_scores_alone(tiny_model, passes):
    class Cramped(Hardware):
        tokens_per_pass = 2

    texts = [f" {number} minutes in {number} hours." for number in range(12)]
    alone = [together(local(tiny_model()).score(REQUEST, text))[0] for text in texts[:3]]
    passes.clear()
    model, cramped = local(tiny_model()), local(tiny_model(), Cramped(CPU.device, CPU.dtype))
    *batched, _ = together(
        *(model.score(REQUEST, text) for text in texts), model.generate(replace(REQUEST, max_tokens=1))
    )
    assert len(passes) == 2
    assert batched[:3] == pytest.approx(alone, rel=1e-4)
    assert together(*(cramped.score(REQUEST, text) for text in texts)) == pytest.approx(batched, rel=1e-4)
    assert together(model.score(REQUEST, "")) == [0]


def test_the_likeliest_token_is_the_greedy_one_and_all_add_up_to_one(tiny_model):
    model = local(tiny_model())
    ranked, reply = together(model.top_logprobs(REQUEST, 1), model.generate(replace(REQUEST, max_tokens=1)))
    assert list(ranked) == [reply.text]
    (everything,) = together(model.top_logprobs(REQUEST, 10_000))
    assert float(torch.tensor(list(everything.values())).logsumexp(0)) == pytest.approx(0, abs=1e-4)


def test_a_stream_adds_up_to_the_reply_and_never_shows_a_stop(tiny_model):
    async def pieces(model, request):
        return [piece async for piece in model.stream(request)]

    model = local(tiny_model())
    asked = [replace(REQUEST, max_tokens=30, temperature=1.0, seed=seed) for seed in range(20)]
    whole = together(*map(model.generate, asked))
    asked += [
        replace(request, stop=(reply.text[9:15],))
        for request, reply in zip(asked, whole, strict=True)
        if reply.text[9:15].isascii() and reply.text[9:15]
    ]
    streams = together(*(pieces(model, request) for request in asked))
    assert len(asked) > 20
    assert [stream[-1] for stream in streams] == together(*map(model.generate, asked))
    assert all("".join(stream[:-1]) == stream[-1].text for stream in streams)
    assert max(map(len, streams)) > 10


def test_a_cancelled_request_stops_costing_anything(tiny_model, passes):
    async def cancel():
        model = local(tiny_model())
        task = asyncio.create_task(model.generate(replace(REQUEST, max_tokens=200)))
        while len(passes) < 3:
            await asyncio.sleep(0)
        task.cancel()
        for _ in range(100):
            await asyncio.sleep(0)
        return len(passes), await model.generate(REQUEST)

    count, later = asyncio.run(cancel())
    assert count == 3
    assert [later] == together(local(tiny_model()).generate(REQUEST))


def test_closing_a_model_ends_the_requests_that_wait_for_it(tiny_model, passes):
    async def close():
        model = local(tiny_model())
        task = asyncio.create_task(model.generate(replace(REQUEST, max_tokens=200)))
        while not passes:
            await asyncio.sleep(0)
        await model.steered(PUSH).close()
        await asyncio.sleep(0)
        return task.result()

    with pytest.raises(SelfmendError, match="closed"):
        asyncio.run(close())


def test_one_long_request_does_not_cost_the_slots_for_good(tiny_model, passes):
    class Cramped(Hardware):
        def cache_bytes(self):
            return 256 * 1024  # eight short sequences, or one long

    model = local(tiny_model(), Cramped(CPU.device, CPU.dtype))
    (long,) = together(model.generate(replace(REQUEST, prefill="many words " * 70, max_tokens=1)))
    assert long.prompt_tokens > 512
    asked = [replace(REQUEST, max_tokens=4, temperature=1.0, seed=seed) for seed in range(8)]
    passes.clear()
    replies = together(*map(model.generate, asked))
    assert len(passes) == 5
    assert replies == together(*map(local(tiny_model()).generate, asked))
