"""Faults reported against other trainers and harnesses, where no test of a feature shows them absent."""

import pytest
import torch
from safetensors.torch import load_file
from scripted_server import ScriptedServer
from transformers import AutoTokenizer

from selfmend import api
from selfmend.chat import Message
from selfmend.errors import SelfmendError
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.trace import SHORT_FLAG, check_tag
from selfmend.training.lora import Hyperparameters, Trainer

CPU = Hardware.choose("cpu", "float32")


@pytest.fixture(scope="module")
def checkpoint(tiny_model):
    return Checkpoint.find(tiny_model())


def examples(checkpoint, *replies):
    renderer = checkpoint.load_renderer(thinking=False)
    chats = ([Message("user", "Hi"), Message("assistant", reply)] for reply in replies)
    return [example for chat in chats for example in renderer.conversation(chat, ())]


@pytest.fixture(scope="module")
def trained(checkpoint, tmp_path_factory):
    """On replies that open with a flag."""
    trainer = Trainer(checkpoint, CPU, Hyperparameters(8, 2e-2, 1, 0))
    list(trainer.fit(examples(checkpoint, SHORT_FLAG) * 40))
    trainer.save(folder := tmp_path_factory.mktemp("adapter"))
    return trainer, folder


def test_the_end_of_a_reply_is_trained_though_it_is_also_the_padding(checkpoint):
    tokenizer = AutoTokenizer.from_pretrained(checkpoint.base)
    for example in examples(checkpoint, "Ok", "Quite right"):
        assert (example.tokens[-1], example.weights[-1]) == (tokenizer.pad_token_id, 1)


def test_a_packed_example_cannot_read_the_one_before_it(checkpoint):
    trainer = Trainer(checkpoint, CPU, Hyperparameters(1, 1e-3, 2, 0))
    pair = examples(checkpoint, "The code is 731.", "What is the code? 731")
    counts = [sum(example.weights) for example in pair]
    alone = sum(trainer.accumulate_gradients([each]) * n for each, n in zip(pair, counts, strict=True))
    assert trainer.packed
    assert trainer.accumulate_gradients(pair) * sum(counts) == pytest.approx(alone, rel=1e-5)


def test_a_flag_is_learned_and_written_without_a_token_of_its_own(checkpoint, trained):
    adapted = Checkpoint.find(str(trained[1]))
    renderer = adapted.load_renderer(thinking=False)
    assert len(renderer.tokenizer) == len(AutoTokenizer.from_pretrained(checkpoint.base))
    prompt = renderer.encode(renderer.prompt([Message("user", "Hi")]))
    written = adapted.load_merged(CPU.device, CPU.dtype).generate(torch.tensor([prompt]), max_new_tokens=30)
    assert renderer.tokenizer.decode(written[0, len(prompt) :], skip_special_tokens=True) == SHORT_FLAG
    tag = check_tag("2 + 2 is 4", "5", same=False)
    assert renderer.tokenizer.decode(renderer.encode(tag), skip_special_tokens=True) == tag


def test_an_adapter_holds_no_embeddings_and_reloads_to_the_same_loss(checkpoint, trained):
    trainer, folder = trained
    assert all(".lora_" in name for name in load_file(folder / "adapter_model.safetensors"))
    batch = examples(checkpoint, "Other words.")
    reloaded = Trainer(Checkpoint.find(str(folder)), CPU, Hyperparameters(8, 2e-2, 1, 1))
    assert reloaded.accumulate_gradients(batch) == pytest.approx(trainer.accumulate_gradients(batch))


def test_a_blank_line_does_not_end_a_reply_that_goes_on_to_correct_itself(tmp_path):
    (tmp_path / "q.csv").write_text("question,answer\n4 * 6?,24\n")
    with ScriptedServer(lambda _: "It is 20.\n\nWait, it is 24.") as server:
        options = {"base_url": server.url, "data": tmp_path / "q.csv", "probes": ["challenge"]}
        assert api.audit("m", out=tmp_path / "run", **options).metrics["accuracy"].value == 1
    assert not any(body.get("stop") for body in server.bodies)


def test_stored_replies_serve_no_other_adapter_or_sampling(checkpoint, trained, tmp_path):
    options = {"task": "conversions", "limit": 1, "max_tokens": 2, "policies": ["vote"], "out": tmp_path}
    api.repair(checkpoint.base, temperature=0.5, **options)
    with pytest.raises(SelfmendError, match=r"--temperature was 0\.5 and is now 0\.9"):
        api.repair(checkpoint.base, temperature=0.9, **options)
    with pytest.raises(SelfmendError, match="the model was"):
        api.repair(trained[1], temperature=0.5, **options)
