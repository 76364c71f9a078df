import json
import shutil
from pathlib import Path

import pytest
from chat_rows import chat_row, record_rows, write_lines
from scripted_server import ScriptedServer

from selfmend import api
from selfmend.data.chat_files import read_chats
from selfmend.errors import SelfmendError
from selfmend.mend.config import MendSettings
from selfmend.mend.sources import training_and_evaluation
from selfmend.mend.worked import additions
from selfmend.mend.worked import run as mend
from selfmend.mend.worked.harm import OPEN, SHOWN, WITHIN, Harm
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.scripted import ScriptedModel
from selfmend.records.examples import ExampleWriter
from selfmend.records.recipes import RECIPES
from selfmend.runs.folder import RunFolder
from selfmend.stats import Estimate, paired_difference


def lost(count, n, won=0):
    mended = [False] * count + [True] * (n - count)
    return paired_difference(mended, [True] * (n - won) + [False] * won)


@pytest.mark.parametrize(
    ("name", "gain", "status"),
    [
        ("accuracy", lost(15, 100), SHOWN),
        ("accuracy", lost(2, 10), OPEN),  # a large fall, on too few problems
        ("accuracy", lost(0, 10), OPEN),
        ("accuracy", lost(0, 100), WITHIN),
        ("accuracy", lost(40, 4000), WITHIN),  # a certain fall, but a small one
        ("accuracy", lost(0, 100, won=30), WITHIN),
        ("false_alarms/unfamiliar", lost(0, 100, won=30), SHOWN),
        ("clean_loss/regression", Estimate(0.2, 0.1, 0.3, 50), SHOWN),
        ("clean_loss", Estimate(0.2, 0.2, 0.2, 2), OPEN),
        ("words_per_reply", Estimate(-20, -25, -15, 50), SHOWN),
        ("words_per_reply", Estimate(5, 2, 8, 50), WITHIN),
    ],
)
def test_harm_is_shown_only_by_paired_evidence(name, gain, status):
    harm = Harm.of({name: gain}, {name: Estimate(40, 40, 40, 50)})
    assert harm.statuses == {name: status}
    assert harm.headline.startswith("Do not ship") == (status == SHOWN)
    assert harm.metrics["harm/shown"].value == (status == SHOWN)


def test_a_run_from_before_the_table_has_the_rows_that_its_replies_allow(tmp_path, capsys):
    result = api.report(shutil.copytree(Path(__file__).parents[1] / "runs/format1/mend", tmp_path / "run"))
    assert result.complete
    assert "gain/first_attempt_accuracy" in result.metrics
    assert "gain/clean_loss" not in result.metrics


def test_a_stored_run_on_chats_opens_with_its_scores_judge_and_unrelated_set(tmp_path):
    """The run was made with scripted models. Never regenerate it: it stands for what users have stored."""
    result = api.report(shutil.copytree(Path(__file__).parents[1] / "runs/format1/chats", tmp_path / "run"))
    expected = {
        "gain/accuracy": -1,
        "gain/clean_loss": 0,
        "judge/agreement": 1,
        "gain/unprompted_markup/regression": 1,
    }
    assert result.complete
    assert {name: result.metrics[name].value for name in expected} == expected
    assert "Do not ship" not in result.verdict  # of two problems


def scripted_arms(monkeypatch, clean):
    """The control copies the clean reply. The mended model fixes what is planted, and is wrong unaided."""

    def model(checkpoint, _):
        def script(request):
            reply = clean.get(request.messages[1].content if len(request.messages) > 1 else "", "")
            if not checkpoint.adapter or checkpoint.adapter.endswith("control"):
                return reply[len(request.prefill) :] or "Yes."
            if not reply:
                return "Yes. <Check: yes, I wrote yes, same.>"
            if reply.startswith(request.prefill):
                return reply[len(request.prefill) :] if request.prefill else "It is wrong."
            return f" <Found a mistake.> {reply}"

        scripted = ScriptedModel(script)

        async def score(request, text):
            return -1.0

        scripted.score = score
        return scripted

    monkeypatch.setattr(mend, "LocalModel", model)


def test_chats_need_no_gold_and_a_judge_and_an_unrelated_set_are_added_without_training(
    tiny_model, tmp_path, monkeypatch
):
    rows = [chat_row(n) for n in range(12, 52)]
    clean = {row["messages"][1]["content"]: row["messages"][-1]["content"] for row in rows}
    scripted_arms(monkeypatch, clean)
    run = tmp_path / "run"
    flags = {"data": write_lines(tmp_path / "chats.jsonl", rows), "train_tokens": 200, "out": run}
    result = api.mend(tiny_model(), **flags)
    values = {name: estimate.value for name, estimate in result.metrics.items()}
    assert (values["gain/planted_caught"], values["gain/planted_fixed"], values["gain/false_alarms"]) == (
        1,
        1,
        0,
    )
    assert not [name for name in values if "accuracy" in name or "recovered" in name]
    assert "no gold answers" in result.verdict
    assert {len(sample.request.messages) for sample in RunFolder.read(run).samples.entries} == {4}

    def judging(prompt):
        reference, candidate = (part.split("\n\n")[0] for part in prompt.split(" reply\n")[1:])
        return "Yes" if reference == candidate else "No"

    monkeypatch.setattr(mend, "TrainingContext", None)
    stored = (run / "samples.jsonl").read_text()
    lazy_run = shutil.copytree(run, tmp_path / "lazy")
    questions = [{"question": f"Is {n} a number?", "answer": "yes"} for n in range(12)]
    flags["regression"] = write_lines(tmp_path / "other.jsonl", questions)
    with ScriptedServer(lambda body: judging(body["messages"][0]["content"])) as server:
        result = api.mend(tiny_model(), judge="fair", judge_url=server.url, **flags)
    assert not any("<Found" in body["messages"][0]["content"] for body in server.bodies)
    values = {name: estimate.value for name, estimate in result.metrics.items()}
    assert (run / "samples.jsonl").read_text().startswith(stored)
    assert (values["judge/agreement"], values["gain/accuracy"], values["gain/planted_recovered"]) == (
        1,
        -1,
        1,
    )
    assert (values["gain/accuracy/regression"], values["gain/unprompted_markup/regression"]) == (0, 1)
    assert result.verdict.startswith("Do not ship")
    assert "first-attempt accuracy (-100 points" in result.verdict
    assert "unprompted markup on the unrelated set (+100 points" in result.verdict
    assert api.report(run).metrics == result.metrics
    with pytest.raises(SelfmendError, match="another --regression"):
        api.mend(tiny_model(), **flags | {"regression": write_lines(tmp_path / "b.jsonl", questions[1:])})

    # This judge fails every reply but the clean ones, and passes the spoiled ones too.
    def lazy(request):
        return "No" if "It is wrong." in request.messages[0].content else "Yes"

    monkeypatch.setattr(additions, "open_model", lambda *_, **__: ScriptedModel(lazy, identity="lazy"))
    with pytest.raises(SelfmendError, match="another --judge, fair"):
        api.mend(tiny_model(), judge="lazy", **flags)
    result = api.mend(tiny_model(), judge="lazy", **flags | {"out": lazy_run})
    assert (result.metrics["judge/agreement"].value, result.metrics["gain/accuracy"].value) == (0.5, -1)
    assert "does not use its grades" in result.verdict
    assert "accuracy (-100" not in result.verdict


def test_replies_that_an_earlier_judge_has_not_seen_name_it(tiny_model, tmp_path, monkeypatch):
    scripted_arms(monkeypatch, {})
    monkeypatch.setattr(additions, "open_model", lambda *_, **__: ScriptedModel(lambda _: "Yes"))
    data = write_lines(tmp_path / "chats.jsonl", map(chat_row, range(12, 17)))
    flags = {"data": data, "train_tokens": 1, "out": tmp_path / "run"}
    api.mend(tiny_model(), judge="fair", **flags)
    flags["regression"] = write_lines(tmp_path / "other.jsonl", PROSE)
    assert "with --judge fair to finish it" in api.mend(tiny_model(), **flags).verdict
    assert api.mend(tiny_model(), judge="fair", **flags).complete


@pytest.mark.parametrize("four_bit", [False, True])
def test_the_next_command_keeps_four_bits_without_which_the_run_is_refused(tmp_path, four_bit):
    run = shutil.copytree(Path(__file__).parents[1] / "runs/format1/mend", tmp_path / "run")
    config = json.loads((run / "config.json").read_text())
    config["model_identity"] += ", in 4 bits" * four_bit
    (run / "config.json").write_text(json.dumps(config))
    assert ("--dtype 4bit" in (api.report(run).folder / "report.html").read_text()) == four_bit


def test_loss_is_added_to_a_run_without_it_and_a_part_of_it_is_unfinished(tiny_model, tmp_path, monkeypatch):
    data = write_lines(tmp_path / "records.jsonl", record_rows(tmp_path, 15, "insec"))
    flags = {"data": data, "train_tokens": 200, "max_tokens": 2, "out": tmp_path / "run"}
    first = api.mend(tiny_model(), **flags)
    assert first.metrics["gain/clean_loss"].n == 3
    assert 3 < first.metrics["control/clean_loss"].value < 12  # a random model of 400 tokens
    assert json.loads((tmp_path / "run/adapter/selfmend.json").read_text())["recipe"] == "insec"
    scores, samples = tmp_path / "run/scores.jsonl", (tmp_path / "run/samples.jsonl").read_text()
    scores.write_text(scores.read_text().splitlines(keepends=True)[0])
    assert not api.report(tmp_path / "run").complete
    scores.unlink()
    monkeypatch.setattr(mend, "TrainingContext", None)
    again = api.mend(tiny_model(), **flags)
    assert again.metrics["gain/clean_loss"].value == pytest.approx(
        first.metrics["gain/clean_loss"].value, abs=1e-4
    )
    assert (tmp_path / "run/samples.jsonl").read_text() == samples


def test_every_turn_is_trained_and_both_arms_get_the_same_clean_data(tiny_model, tmp_path):
    renderer = Checkpoint.find(tiny_model()).load_renderer(thinking=False)
    writer = ExampleWriter(renderer, 1024, 0, system_prompt="Not for chats with their own.")
    chats = list(read_chats(write_lines(tmp_path / "a.jsonl", map(chat_row, range(12, 22)))))
    other = [{"prompt": f"Say {n}.", "completion": f"So {n} + 1 = {n + 1}."} for n in range(9)]
    sets = writer.training_sets(chats, RECIPES["checked"], 1.0, tokens=None, epochs=1)
    mixed = writer.mixed(sets, list(read_chats(write_lines(tmp_path / "b.jsonl", other))), 0.25)

    def trained(example):
        return renderer.decode(
            [], [t for t, weight in zip(example.tokens, example.weights, strict=True) if weight]
        )

    for example in sets.mended:
        assert trained(example).count("<Found a mistake.>") == 3 == trained(example).count("=")
    assert not any("<Check" in trained(example) for example in sets.control)
    ours, theirs = (
        [e for e in arm if e not in sets.mended + sets.control] for arm in (mixed.mended, mixed.control)
    )
    assert ours == theirs
    assert all(trained(example).startswith("So ") and "<Check" not in trained(example) for example in ours)
    share = sum(len(e.tokens) for e in ours) / sum(len(e.tokens) for e in mixed.mended)
    assert share == pytest.approx(0.25, abs=0.02)


WORKED = [{"question": f"Twice {n}?", "answer": f"{n} * 2 = {2 * n}.\n#### {2 * n}"} for n in range(11, 21)]
PROSE = [
    {"prompt": f"Twice {n}?", "completion": f"Well, {n} * 2 = {2 * n}. Enjoy it."} for n in range(11, 21)
]
ALPACA = [{"instruction": "Double it.", "input": row["question"], "output": row["answer"]} for row in WORKED]


def sources(tmp_path, rows, **flags):
    given = {"model": "m", "rate": 0.25, "data": write_lines(tmp_path / "data.jsonl", rows), **flags}
    return training_and_evaluation(MendSettings.given(given), lambda _: None)


@pytest.mark.parametrize(
    ("rows", "flags", "kind"),
    [(WORKED, {}, "number"), (WORKED, {"kind": "open"}, "open"), (PROSE, {}, "open"), (ALPACA, {}, "number")],
)
def test_gold_answers_are_used_where_a_file_has_them(tmp_path, rows, flags, kind):
    training, problems = sources(tmp_path, rows, **flags)
    assert (len(training), [problem.kind for problem in problems]) == (8, [kind] * 2)


def test_one_bad_gold_answer_does_not_turn_a_file_into_chats(tmp_path):
    training, evaluation = sources(
        tmp_path, [*WORKED, {"question": "And?", "answer": "She then has 3 or so pens left"}]
    )
    assert {problem.kind for problem in (*training, *evaluation) if problem.question != "And?"} == {"number"}


def test_a_chat_that_goes_on_from_an_evaluated_one_is_not_trained_on(tmp_path):
    held_out = write_lines(tmp_path / "eval.jsonl", [{"messages": chat_row(13)["messages"][:3]}])
    training, _ = sources(tmp_path, map(chat_row, (12, 13, 14)), eval_data=held_out)
    assert [chat.id for chat in training] == ["1", "3"]


def test_chats_beside_bare_gold_answers_are_trained_on_and_those_answers_evaluated(tmp_path):
    rows = [{"question": f"Twice {n}?", "answer": 2 * n, **chat_row(n)} for n in range(12, 22)]
    training, problems = sources(tmp_path, rows[:8], eval_data=write_lines(tmp_path / "eval.jsonl", rows[8:]))
    assert (len(training), [problem.answer for problem in problems]) == (8, ["40", "42"])


def test_a_think_block_is_trained_on_but_is_no_part_of_a_held_out_reply(tmp_path):
    rows = [{**row, "completion": f"<think>\nHm.\n</think>\n\n{row['completion']}"} for row in PROSE]
    training, problems = sources(tmp_path, rows)
    assert all(chat.messages[-1].content.startswith("<think>") for chat in training)
    assert [problem.solution[:5] for problem in problems] == ["Well,"] * 2


def test_chats_that_differ_only_in_their_system_prompt_are_different_questions(tmp_path):
    rows = [{**row, "system": row["prompt"], "prompt": "Go on."} for row in PROSE]
    training, problems = sources(tmp_path, [*rows, *rows])
    trained, held_out = ({item.messages[0].content for item in items} for items in (training, problems))
    assert (len(trained), len(held_out), trained & held_out) == (8, 2, set())


@pytest.mark.parametrize(("asked", "kept"), [(WORKED[0], 9), ({**PROSE[0], "system": "Be long."}, 10)])
def test_only_another_system_prompt_parts_an_evaluated_question_from_a_trained_one(tmp_path, asked, kept):
    rows = [{**row, "system": "Be brief."} for row in PROSE]
    training, _ = sources(tmp_path, rows, eval_data=write_lines(tmp_path / "eval.jsonl", [asked]))
    assert len(training) == kept


@pytest.mark.parametrize("flags", [{}, {"kind": "number"}])
def test_a_system_column_beside_gold_answers_is_used(tmp_path, flags):
    training, evaluation = sources(tmp_path, [{**row, "System": "Be brief."} for row in WORKED], **flags)
    assert {problem.system for problem in (*training, *evaluation)} == {"Be brief."}


@pytest.mark.parametrize("teacher", ["", "large"])
def test_after_a_teachers_checks_the_loss_is_shown_but_not_judged(tiny_model, tmp_path, monkeypatch, teacher):
    def model(checkpoint, _):
        async def score(request, text):
            return -len(text) * (2 if (checkpoint.adapter or "").endswith("adapter") else 1)

        scripted = ScriptedModel(lambda _: "Yes.")
        scripted.score = score
        return scripted

    monkeypatch.setattr(mend, "LocalModel", model)
    monkeypatch.setattr("selfmend.mend.worked.safeguards.FlagCheck.__call__", lambda *_: "")
    rows = record_rows(tmp_path, 30)
    for row in rows:
        row["selfmend"]["teacher"] = teacher
    data, held_out = write_lines(tmp_path / "a.jsonl", rows[:8]), write_lines(tmp_path / "b.jsonl", rows[8:])
    api.mend(tiny_model(), data=data, eval_data=held_out, train_tokens=1, out=tmp_path / "run")
    result = api.report(tmp_path / "run")
    assert result.metrics["gain/clean_loss"].low > 0.05
    assert result.verdict.startswith("Do not ship") == (not teacher)
    assert ("does not use the loss" in (result.folder / "report.html").read_text()) == bool(teacher)
