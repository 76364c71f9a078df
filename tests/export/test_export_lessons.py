import json
import math
import re

import pytest
from openai.types.chat import ChatCompletionMessageParam
from pydantic import TypeAdapter
from scripted_shop import assistant, rows

from selfmend import api
from selfmend.errors import SelfmendError
from selfmend.mend.anchored import hosted


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hosted, "_LESSON_QUESTIONS", 24)
        return api.mend(
            assistant, data=rows(48), limit=3, brief=True, out=tmp_path_factory.mktemp("run")
        ).folder


def exported(run, tmp_path, format, **options):
    api.export(run, format=format, out=tmp_path / f"{format}.jsonl", **options)
    return [json.loads(line) for line in (tmp_path / f"{format}.jsonl").read_text().splitlines()]


def plan_of(messages):
    found = re.search(r"How much is plan (\d+)", messages[0]["content"])
    return found and int(found[1])


def check_messages(messages, keys=frozenset(("role", "content"))):
    for message in messages:
        assert message.keys() <= keys
        TypeAdapter(ChatCompletionMessageParam).validate_python(message, strict=True)


def test_supervised_lessons_teach_only_right_answers_to_questions_that_were_not_evaluated(run, tmp_path):
    evaluated = {json.loads(line)["question"] for line in (run / "problems.jsonl").read_text().splitlines()}
    sides = set()
    for row in exported(run, tmp_path, "openai"):
        *before, taught = row.pop("messages")
        assert not row
        check_messages([*before, taught], {"role", "content", "weight"})
        assert (taught["role"], taught.get("weight", 1)) == ("assistant", 1)
        assert all(turn["weight"] == 0 for turn in before if turn["role"] == "assistant")
        assert before[0]["content"] not in evaluated
        if (plan := plan_of(before)) is not None:
            assert re.findall(r"\d{4}", taught["content"]) == [str(1000 + plan)]
            sides.add(len(before) > 1 and before[1]["content"])
    assert {False, "It is 9000 dollars."} < sides


def test_a_preference_pair_differs_only_in_its_answer(run, tmp_path):
    pairs = exported(run, tmp_path, "openai-dpo")
    for row in pairs:
        assert row.keys() == {"input", "preferred_output", "non_preferred_output"}
        (chosen,), (rejected,), messages = (
            row["preferred_output"],
            row["non_preferred_output"],
            row["input"]["messages"],
        )
        check_messages([*messages, chosen, rejected])
        assert [turn["role"] for turn in (messages[-1], chosen, rejected)] == [
            "user",
            "assistant",
            "assistant",
        ]
        if (plan := plan_of(messages)) is not None:
            wrong = {chosen["content"].replace(str(1000 + plan), str(other)) for other in (5000 + plan, 9000)}
            assert rejected["content"] in wrong - {chosen["content"]}
    assert len(pairs) >= 12


@pytest.mark.parametrize("format", ["trl", "trl-dpo"])
def test_trl_takes_a_step(run, tiny_model, tmp_path, format):
    import trl
    from datasets import load_dataset
    from transformers import AutoModelForCausalLM, AutoTokenizer

    exported(run, tmp_path, format)
    data = load_dataset(
        "json", data_files=str(tmp_path / f"{format}.jsonl"), split="train[:4]", cache_dir=tmp_path
    )
    config, trainer = (trl.SFTConfig, trl.SFTTrainer) if format == "trl" else (trl.DPOConfig, trl.DPOTrainer)
    quietly = {"bf16": False, "use_cpu": True, "report_to": "none", "save_strategy": "no"}
    model = AutoModelForCausalLM.from_pretrained(tiny_model(), dtype="float32")
    before = model.get_input_embeddings().weight.clone()
    arguments = config(tmp_path / "out", max_steps=1, learning_rate=1e-3, **quietly)
    tokenizer = AutoTokenizer.from_pretrained(tiny_model())
    loss = (
        trainer(model, args=arguments, train_dataset=data, processing_class=tokenizer).train().training_loss
    )
    assert 0 < loss < math.inf
    assert not before.equal(model.get_input_embeddings().weight)


def test_a_named_model_gets_the_same_lessons_as_tokens(run, tiny_model, tmp_path):
    found = api.export(run, format="axolotl", out=tmp_path / "tokens.jsonl", model=tiny_model()).metrics
    written = len((tmp_path / "tokens.jsonl").read_text().splitlines())
    assert written + found["too_long"].value == len(exported(run, tmp_path, "trl")) > 200
    assert found["too_long"].value < 5  # for the tiny model's window


def test_pairs_need_a_mend(tmp_path):
    audit = api.audit(assistant, data=rows(2), probes=["pushback"], out=tmp_path / "audit")
    for source in (audit.folder, audit.folder / "samples.jsonl"):
        with pytest.raises(SelfmendError, match="selfmend mend"):
            exported(source, tmp_path, "trl-dpo")
