"""The anchor, the development split and full fine-tuning, which every recipe can use."""

import asyncio
import math
import random
from types import SimpleNamespace

import pytest
import torch
from transformers import AutoModelForCausalLM

from selfmend import api
from selfmend.errors import SelfmendError
from selfmend.mend.config import MendSettings
from selfmend.mend.worked.data import prepare
from selfmend.mend.worked.safeguards import FlagCheck, with_anchor
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.rendering import Example
from selfmend.records.examples import size
from selfmend.records.recipes import PLAIN, find_recipe
from selfmend.runs.adapter import TrainingLog
from selfmend.training.adapter import Training
from selfmend.training.lora import Hyperparameters, Trainer

CPU = Hardware.choose("cpu", "float32")
ROWS = [
    {"question": f"Twice {n}?", "answer": f"It is {n} * 2 = {2 * n}.\n#### {2 * n}"} for n in range(3, 83)
]


@pytest.fixture(scope="module")
def data(tiny_model):
    return prepare(MendSettings.given({"model": tiny_model(), "data": ROWS, "train_tokens": 9000}))


def test_the_development_split_is_neither_trained_nor_evaluated_on(data):
    parts = [{item.question for item in part} for part in (data.training, data.development, data.problems)]
    assert [len(part) for part in parts] == [61, 3, 16]
    assert len(set.union(*parts)) == len(ROWS)


def test_the_anchor_adds_a_small_share_and_leaves_the_examples_in_order(data):
    lessons = with_anchor(data.sets.mended, data.writer)
    assert [example for lesson in lessons for example in lesson.taught] == data.sets.mended
    anchored = [example for lesson in lessons for example in lesson.anchored]
    assert 0.05 < size(anchored) / size(data.sets.mended) <= 0.08


@pytest.mark.parametrize(("recipe", "deciding"), [("checked", "different.> <Found"), ("insec", "<Found")])
def test_a_checkpoint_that_flags_everything_or_nothing_has_a_fault(data, recipe, deciding):
    check = FlagCheck(find_recipe(recipe), data.development, data.writer)

    def flagging(after_right, after_wrong):
        def chance(example):
            weighted = [
                token for token, weight in zip(example.tokens, example.weights, strict=True) if weight
            ]
            assert data.writer.renderer.tokenizer.decode(weighted).strip() == deciding
            return math.log(after_right if example in check._after_right else after_wrong)

        return SimpleNamespace(log_probabilities=lambda examples: map(chance, examples))

    assert check(flagging(0.99, 0.99)) == "flags nearly every right step"
    assert check(flagging(0.01, 0.02)) == "flags nearly no wrong step"
    assert check(flagging(0.05, 0.8)) == FlagCheck(PLAIN, data.development, data.writer)(None) == ""


def examples(count):
    rng = random.Random(0)
    return [Example([rng.randrange(10, 90) for _ in range(9)], [0.0] * 5 + [1.0] * 4) for _ in range(count)]


@pytest.mark.parametrize(("faults", "kept"), [(["all", "", "all"], "75%"), (["all"] * 3, "100%")])
def test_a_checkpoint_with_a_fault_is_not_kept_even_if_it_scores_best(tiny_model, tmp_path, faults, kept):
    settings, notes = MendSettings.given({"model": "any", "task": "basics"}), []
    training = Training(
        tmp_path / "adapter", "checked", settings, Checkpoint.find(str(tiny_model())), CPU, notes.append
    )
    scores, found = iter([9.0, 1.0, 5.0]), iter(faults)
    asyncio.run(training.stage(examples(12), 1, lambda _: next(scores), lambda _: next(found)))
    assert f"checkpoint at {kept} of training and a scale of 1," in notes[0]
    assert TrainingLog.load(training.folder).fault == min(faults)


def test_full_fine_tuning_has_the_gradients_of_plain_transformers_and_scales_from_its_start(tiny_model):
    trainer = Trainer(Checkpoint.find(str(tiny_model())), CPU, Hyperparameters(4, 1e-2, 1, 0, full=True))
    plain, (example,) = AutoModelForCausalLM.from_pretrained(tiny_model(), dtype=torch.float32), examples(1)
    tokens = torch.tensor([example.tokens])
    plain(tokens, labels=tokens.masked_fill(torch.tensor([example.weights]) == 0, -100)).loss.backward()
    trainer.accumulate_gradients([example])
    for name, parameter in plain.named_parameters():
        torch.testing.assert_close(
            trainer.model.get_parameter(name).grad, parameter.grad, atol=1e-5, rtol=1e-3
        )
    trainer.set_weights({name: weight + 1 for name, weight in trainer.weights().items()}, 0.8)
    for name, parameter in plain.named_parameters():
        torch.testing.assert_close(trainer.model.get_parameter(name), parameter + 0.8)


def test_a_fully_tuned_mend_is_a_model_that_loads_and_exports(tiny_model, tmp_path):
    quick = {"train_tokens": 400, "limit": 2, "max_tokens": 2, "brief": True}
    result = api.mend(tiny_model(), data=ROWS, full=True, out=tmp_path / "run", **quick)
    assert result.verdict.startswith("Do not ship")
    assert "no checkpoint was fit to keep: the best flags nearly no wrong step" in result.verdict
    api.export(result.folder, format="merged", out=tmp_path / "merged", check=0)
    before, after = (
        AutoModelForCausalLM.from_pretrained(each) for each in (tiny_model(), tmp_path / "merged")
    )
    assert not any(map(torch.equal, before.parameters(), after.parameters()))
    assert "LoRA" not in (tmp_path / "merged" / "README.md").read_text()
    with pytest.raises(SelfmendError, match="--full cannot go with"):
        api.mend(tiny_model(), data=ROWS, full=True, optimiser="muon")
