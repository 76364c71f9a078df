import random

import pytest
import torch
from peft import PeftModel
from tiny_models import CHATML, tiny_tokenizer
from transformers import AutoModelForCausalLM

from selfmend.chat import Message
from selfmend.errors import SelfmendError
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.packing import WholeSequences, packed_logits
from selfmend.records.recipes import RECIPES
from selfmend.tasks.conversions import conversions
from selfmend.training.lora import Hyperparameters, Trainer

CPU = Hardware.choose("cpu", "float32")
SETTINGS = Hyperparameters(rank=4, learning_rate=1e-2, batch_size=4, seed=0)


def examples(checkpoint, count):
    renderer, rng = checkpoint.load_renderer(thinking=False), random.Random(0)
    return [
        renderer.example([Message("user", problem.question)], RECIPES["checked"].record(problem, 0.5, rng))
        for problem in conversions("training", 0)[:count]
    ]


def trained(name, count=8):
    checkpoint = Checkpoint.find(name)
    trainer = Trainer(checkpoint, CPU, SETTINGS)
    return trainer, list(trainer.fit(examples(checkpoint, count)))


def gradients(model):
    return torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize("architecture", ["llama", "qwen3", "gemma3_text", "gpt2", "gemma2", "lfm2"])
def test_loss_and_gradients_equal_those_of_plain_peft_on_one_example_at_a_time(
    tiny_model, tmp_path, architecture
):
    trainer, _ = trained(tiny_model(architecture))
    assert trainer.packed == (architecture not in ("gemma2", "lfm2"))
    trainer.save(tmp_path)
    batch = examples(Checkpoint.find(tiny_model(architecture)), 10)
    assert sum(len(example.tokens) for example in batch) > CPU.tokens_per_pass
    loss = trainer.accumulate_gradients(batch)

    base = AutoModelForCausalLM.from_pretrained(tiny_model(architecture))
    plain = PeftModel.from_pretrained(base, tmp_path, is_trainable=True).eval()
    count = sum(sum(example.weights) for example in batch)
    expected = 0.0
    for example in batch:
        tokens = torch.tensor([example.tokens])
        labels = tokens.masked_fill(torch.tensor([example.weights]) == 0, -100)
        expected += plain(tokens, labels=labels).loss * sum(example.weights) / count
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    torch.testing.assert_close(gradients(trainer.model), gradients(plain), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text"])
def test_the_plain_products_of_bfloat16_give_the_same_gradients(tiny_model, monkeypatch, architecture):
    trainer, _ = trained(tiny_model(architecture))
    batch = examples(Checkpoint.find(tiny_model(architecture)), 4)
    trainer.accumulate_gradients(batch)
    expected = gradients(trainer.model)
    trainer.model.zero_grad()
    monkeypatch.setattr("selfmend.models.local.packing.prefers_plain_products", lambda _: True)
    trainer.accumulate_gradients(batch)
    torch.testing.assert_close(gradients(trainer.model), expected, rtol=1e-3, atol=1e-5)


def test_the_loss_falls_and_the_same_seed_repeats_it(tiny_model):
    _, curve = trained(tiny_model(), 80)
    assert curve[-1][1] < curve[0][1] - 1
    assert sum(tokens for tokens, _ in curve) == sum(
        len(example.tokens) for example in examples(Checkpoint.find(tiny_model()), 80)
    )
    assert trained(tiny_model(), 80)[1] == curve


def test_an_adapter_trained_further_still_loads_on_the_base_alone(tiny_model, tmp_path):
    first, first_curve = trained(tiny_model(), 40)
    first.save(tmp_path / "first")
    tiny_tokenizer(f"Own template. {CHATML}").save_pretrained(tmp_path / "first")
    second, second_curve = trained(str(tmp_path / "first"))
    second.save(tmp_path / "second")
    assert second_curve[0][1] < first_curve[0][1] - 0.5
    checkpoint = Checkpoint.find(str(tmp_path / "second"))
    assert checkpoint.base == tiny_model()
    assert (
        checkpoint.load_renderer(thinking=False).prompt([Message("user", "Hi")]).startswith("Own template.")
    )
    tokens = list(range(20, 40))
    expected = packed_logits(second.model.get_base_model(), WholeSequences([tokens]), range(20))
    merged = checkpoint.load_merged(CPU.device, CPU.dtype)
    torch.testing.assert_close(merged(torch.tensor([tokens])).logits[0], expected, rtol=1e-3, atol=1e-4)


def test_a_damaged_adapter_gets_a_message(tiny_model, tmp_path):
    trained(tiny_model())[0].save(tmp_path)
    (tmp_path / "adapter_model.safetensors").write_bytes(b"cut")
    with pytest.raises(SelfmendError, match="Cannot load the adapter"):
        Checkpoint.find(str(tmp_path)).load_merged(CPU.device, CPU.dtype)


def test_a_loss_that_is_not_finite_stops_the_training(tiny_model):
    checkpoint = Checkpoint.find(tiny_model())
    trainer = Trainer(checkpoint, CPU, SETTINGS)
    trainer.model.get_input_embeddings().weight.data.fill_(torch.nan)
    with pytest.raises(SelfmendError, match="Lower --learning-rate"):
        next(trainer.fit(examples(checkpoint, 4)))
