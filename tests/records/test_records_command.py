import json
import re

import pytest
from scripted_server import ScriptedServer, error

from selfmend import api
from selfmend.chat import Reply
from selfmend.errors import SelfmendError
from selfmend.records.teacher_proposals import read_proposal

SUMS = [{"id": n, "question": "Sum?", "answer": f"We get {n} + 30 = {n + 30}.\nDone."} for n in range(1, 41)]
FACTS = [{"prompt": f"Fact {n}?", "completion": f"Well.\n- Town {n} lies in France."} for n in range(6)]


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def load(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def sums(tmp_path):
    return save(tmp_path / "sums.jsonl", SUMS)


@pytest.fixture
def facts(tmp_path):
    return save(tmp_path / "facts.jsonl", FACTS)


def test_one_record_for_each_example_in_order(command, sums, out):
    status, shown, _ = command("records", sums, "--recipe", "insec", "--rate", 1, "--out", out)
    assert status == 0
    assert "Wrote 40 records with 40 planted errors" in shown
    records = load(out)
    assert [(r["id"], api.strip(r["messages"][1]["content"])) for r in records] == [
        (row["id"], row["answer"]) for row in SUMS
    ]
    assert not any(record["selfmend"]["model_written"] for record in records)


def test_the_seed_decides_and_records_can_be_made_again(sums, out, tmp_path):
    again = tmp_path / "again.jsonl"
    api.records(sums, out=out, seed=1)
    api.records(out, out=again, seed=1)
    assert load(again) == load(out)
    api.records(sums, out=again, seed=2)
    assert load(again) != load(out)


def test_a_preview_shows_spans_and_weights_as_text_and_writes_nothing(command, tmp_path):
    file = save(tmp_path / "f.jsonl", [{"question": "[red]\x1b[2J", "answer": "2 + 2 = 4."}])
    status, shown, _ = command("records", file, "--preview", "--rate", 1)
    assert status == 0
    assert "[red]" in shown
    assert "\x1b" not in shown
    assert re.findall(r"(?m)^(\w+) +([01])  ", shown) == [
        *(("user", "0"), ("mistake", "0"), ("check", "1"), ("flag", "1"), ("fix", "1"))
    ]
    assert list(tmp_path.iterdir()) == [file]


def test_a_bad_row_spares_earlier_records_and_is_counted_when_skipped(sums, out, tmp_path):
    api.records(sums, out=out)
    before = out.read_bytes()
    save(sums, [*SUMS[:3], {"question": "Sum?"}])
    with pytest.raises(SelfmendError, match="line 4"):
        api.records(sums, out=out)
    assert out.read_bytes() == before
    assert set(tmp_path.iterdir()) == {sums, out}
    result = api.records(sums, out=out, skip_bad_rows=True)
    assert len(load(out)) == 3
    assert "Skipped 1 bad row of 4" in result.verdict


def test_a_row_of_a_table_with_a_stray_comma_can_be_skipped(tmp_path, out):
    (tmp_path / "f.csv").write_text("question,answer\nq,a\nq,a,b\nq,c\n")
    assert api.records(tmp_path / "f.csv", out=out, skip_bad_rows=True).metrics["rows_skipped"].value == 1


def test_only_records_are_overwritten(sums, facts):
    for out, cause in (
        (sums, "being read"),
        (facts, "other than records"),
        (sums.with_suffix(".csv"), "JSON"),
    ):
        with pytest.raises(SelfmendError, match=cause):
            api.records(sums, out=out)
    assert (load(sums), load(facts)) == (SUMS, FACTS)


@pytest.mark.parametrize(
    "flags", [("--rate", 2), ("--rate", "nan"), ("--rule", "x"), ("--recipe", "x"), ("--max-cost", 1)]
)
def test_a_bad_flag_is_named(command, sums, out, flags):
    status, _, errors = command("records", sums, "--out", out, *flags)
    assert status == 2
    assert flags[0].removeprefix("--") in errors


def test_errors_that_style_gives_away_are_reported(tmp_path, out, capsys):
    rows = [
        {"prompt": f"Door {n} is open all day.", "completion": f"Door {n} is open all day."}
        for n in range(40)
    ]
    result = api.records(save(tmp_path / "f.jsonl", rows), out=out, rate=1)
    result.show()
    assert result.metrics["style_detected/negation"].value == 1
    assert "Style alone gives away the negation errors" in capsys.readouterr().out


def teach(body):
    asked = body["messages"][-1]["content"]
    if "Next sentence: " not in asked:
        return "A" if "Town 0" in asked or re.search(r"A\. .*France", asked) else "B"
    sentence = asked.partition("Next sentence: ")[2]
    wrong = sentence if "Town 1" in sentence else sentence.replace("France", "Peru")
    return f"Wrong: {wrong}\nReason: It is in France."


def test_a_teachers_errors_are_validated_counted_and_marked(facts, out):
    with ScriptedServer(teach) as server:
        result = api.records(facts, out=out, rate=1, teacher="t", base_url=server.url)
    records = load(out)
    assert [record["selfmend"]["model_written"] for record in records] == [False] * 2 + [True] * 4
    assert records[2]["messages"][1]["content"] == (
        "Well.\n- Town 2 lies in Peru. <Check: It is in France, I wrote Peru, different.> "
        "<Found a mistake.> - Town 2 lies in France."
    )
    assert result.metrics["teacher_rejected"].value == pytest.approx(2 / 6)
    assert "Unchanged: 1." in result.verdict
    assert "Not confirmed as wrong: 1." in result.verdict


def test_the_teacher_is_asked_about_right_steps_only_if_they_are_checked(facts, out):
    with ScriptedServer(teach) as server:
        api.records(facts, out=out, rate=0, recipe="insec", teacher="t", base_url=server.url)
        assert not server.bodies
        api.records(facts, out=out, rate=0, teacher="t", base_url=server.url)
    assert load(out)[2]["messages"][1]["content"].endswith("I wrote France, same.>")


def test_a_teacher_resumes_after_its_cost_limit_and_a_failure(facts, out, tmp_path):
    failing = False
    with ScriptedServer(lambda body: error(401) if failing else teach(body)) as server:
        options = {"teacher": "t", "base_url": server.url, "rate": 1, "max_tokens": 50}
        options |= {"input_price": 1e3, "output_price": 1e3}
        with pytest.raises(SelfmendError, match="Raise --max-cost"):
            api.records(facts, out=out, max_cost=1, **options)
        paid = len(server.bodies)
        assert paid
        assert not out.exists()
        failing = True
        with pytest.raises(SelfmendError):
            api.records(facts, out=out, **options)
        failing = False
        del server.bodies[paid:]
        api.records(facts, out=out, **options)
        resumed = len(server.bodies)
        api.records(facts, out=tmp_path / "fresh.jsonl", **options)
        assert len(server.bodies) == 2 * resumed
        assert load(out) == load(tmp_path / "fresh.jsonl")
        with pytest.raises(SelfmendError, match="the teacher was"):
            api.records(facts, out=out, **options | {"teacher": "other"})


RIGHT = "The Nile flows north into the sea."


@pytest.mark.parametrize(
    ("wrong", "value", "replacement"),
    [
        ("The Nile flows south into the sea", "north", "south"),
        ('"The Nile never flows north into the sea."', "flows", "never flows"),
        ("The Nile flows into the sea.", "north into", "into"),
        ("The Nile flows north into the sea, rarely.", "sea", "sea, rarely"),
    ],
)
def test_a_proposal_is_cut_down_to_the_words_that_differ(wrong, value, replacement):
    claim = read_proposal(RIGHT, Reply(f"**Wrong:** {wrong}\n\n**Reason:** It flows north.")).claim
    assert (RIGHT[claim.start : claim.end], claim.confusions) == (value, (replacement,))


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (Reply("None."), "declined"),
        (Reply("Sure!"), "form"),
        (Reply("Wrong: The Nile flows south into the sea.\nReason: It", truncated=True), "cut off"),
        (Reply("Wrong: The Nile flows south. It ends.\nReason: North."), "one plain sentence"),
        (Reply("Wrong: The Nile <Found a mistake.>\nReason: North."), "one plain sentence"),
        (Reply("Wrong: A long stream runs west, far from any coast.\nReason: North."), "too freely"),
        (Reply("Wrong: The Nile flows south into the sea.\nReason: North, not south."), "repeats the error"),
    ],
)
def test_a_bad_proposal_is_rejected(reply, why):
    assert why in read_proposal(RIGHT, reply)
