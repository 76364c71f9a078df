import hashlib
import json
import shutil
from pathlib import Path

import pytest
from study_examples import HEAD, registered, study_text

from selfmend import api
from selfmend.errors import SelfmendError
from selfmend.studies.design import read_scales
from selfmend.studies.registration import StudyFile, shipped_files

NAMES = ["d", *(f"d{number}" for number in range(2, 13)), "insec"]
ARM = 'a = { recipe = "checked" }'
TEXT = study_text(ARM, "a/accuracy > 0.5")


def test_thirteen_studies_ship_as_they_were_registered(command):
    assert [file.stem for file in shipped_files()] == NAMES
    status, output, _ = command("study", "list")
    assert status == 0
    assert [line.split()[0] for line in output.splitlines() if " registered " in line] == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_each_shipped_study_has_both_scales_and_paper_passes_a_dry_run(name, tmp_path):
    scales = read_scales(StudyFile.find(name).text, name)
    assert (scales["paper"].train_tokens, len(scales["paper"].seeds)) == (400_000, 3)
    assert len(scales["small"].seeds) == (3 if name in ("d", "d2", "d7", "d11") else 1)
    result = api.study("run", name, scale="paper", dry_run=True, arms=tmp_path / "arms")
    assert result.metrics["adapters"].value >= 3
    assert "hours of one CPU core." in result.verdict
    assert not list(tmp_path.iterdir())


def test_a_changed_study_is_refused_until_an_amendment_names_the_old_one(tmp_path, command):
    file = tmp_path / "mine.toml"
    file.write_text(TEXT)
    assert "is not registered" in command("study", "run", file, "--dry-run")[2]
    assert "no registration to amend" in command("study", "register", file, "--amend", "why")[2]
    assert "evidence only once you commit" in command("study", "register", file)[1]
    first = (tmp_path / "registrations" / "mine.1.json").read_text()
    assert json.loads(first)["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    assert "is unchanged" in command("study", "register", file)[1]

    file.write_text(TEXT.replace("0.5", "0.4"))
    for arguments in (("run", file, "--dry-run"), ("register", file), ("register", file, "--amend", " ")):
        status, _, errors = command("study", *arguments)
        assert (status, "has changed since it was registered" in errors) == (2, True)
    assert command("study", "register", file, "--amend", "A lower bar")[0] == 0
    old, new = StudyFile.find(file).registered()
    assert (new.amends, new.reason) == (old.sha256, "A lower bar")
    assert (tmp_path / "registrations" / "mine.1.json").read_text() == first
    assert "a/accuracy > 0.4" in command("study", "run", file, "--dry-run")[1]

    (tmp_path / "registrations" / "mine.1.json").unlink()
    assert "mine.1.json is missing" in command("study", "run", file, "--dry-run")[2]


def test_line_ends_and_a_byte_order_mark_are_no_change(tmp_path):
    file = registered(tmp_path, TEXT)
    file.write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
    assert len(StudyFile.find(file).registered()) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("", "", ""),
        ('"format": 1', '"format": 2', "has format 2, from a later selfmend"),
        ("A lower bar", "", ""),
        ("> 0.4", "> 0.1", "was edited"),
        ('"amends": "', '"amends": "0', "was edited"),
        ("{", "[", "damaged"),
    ],
)
def test_a_registration_of_format_1_opens_unless_its_text_was_edited(tmp_path, old, new, message):
    folder = shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "copy")
    stored = folder / "registrations" / "mine.2.json"
    stored.write_text(stored.read_text().replace(old, new))
    if message:
        with pytest.raises(SelfmendError, match=message):
            StudyFile.find(folder / "mine.toml").registered()
    else:
        assert [each.number for each in StudyFile.find(folder / "mine.toml").registered()] == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title = ", "not valid TOML"),
        (TEXT.replace("limit", "limt"), "limt: there is no such key"),
        (TEXT + "seeds = [1]", "predictions.1.seeds: this key belongs above the first"),
        (TEXT.replace("300", '"300"'), "train_tokens: input should be a valid integer"),
        ("seeds = [1, 1]\n" + TEXT, "listed twice"),
        ("scales = 3\n" + TEXT, "each scale as a table"),
        (TEXT + "[scales.big]\ntask = 'sums'", "scale big: Unknown task 'sums'"),
        (study_text(ARM), "predictions: field required"),
        (study_text(ARM, "a/accuracy is high"), "Cannot read the condition"),
        (study_text(ARM, "a/accuracy > 50"), "Measures are shares"),
        (study_text(ARM, "a/false_alarm < 0.1"), "such as: false_alarms"),
        (study_text(ARM, "b/accuracy > 0.5"), "names no arm"),
        (study_text(ARM, "a/accuracy/first > 0.5"), "accuracy takes /t0.7, and then /unfamiliar"),
        (study_text(ARM, "a/squares_right > 0.5"), "Only unfamiliar problems"),
        (study_text(ARM, "a/written_copied > 0.5"), "needs both an intervention"),
        (study_text(ARM + '\nb = { recipe = "plain" }', "a/accuracy > 0.5"), "Nothing measures the arm b"),
        (study_text('a = { recipe = "plain", rate = 0.2 }', "a/accuracy > 0.5"), "plants no errors"),
        (
            study_text('a = { recipe = "insec", intervention = "true-check" }', "a/written_copied > 0.5"),
            "must write evidence",
        ),
        (TEXT.replace("chains-small", "conversions").replace("accuracy", "all_steps"), "measure of chains"),
        (TEXT.replace("chains-small", "conversions").replace("checked", "checked+quote"), "one instruction"),
    ],
    ids=lambda value: "file" if "\n" in value else value,
)
def test_a_faulty_study_is_not_registered(tmp_path, text, message):
    with pytest.raises(SelfmendError, match=message):
        registered(tmp_path, text)
    assert not (tmp_path / "registrations").exists()


@pytest.mark.parametrize("minus", ["\N{EN DASH}", "\N{MINUS SIGN}"], ids=["dash", "minus"])
def test_a_condition_may_have_a_word_processors_minus(minus):
    (study,) = read_scales(study_text(ARM, f"a/accuracy {minus} a/own_errors > 0"), "mine").values()
    assert [str(measure) for measure in study.measures] == ["a/accuracy", "a/own_errors"]


def test_an_unknown_study_or_scale_names_those_that_exist(command):
    assert "one of: d, d2" in command("study", "run", "d13")[2]
    assert "Use one of: small, paper" in command("study", "run", "d", "--scale", "huge")[2]


def test_the_estimate_counts_a_shared_adapter_once_and_grows_with_the_model(tmp_path):
    arms = 'a = { recipe = "plain" }\nb = { recipe = "insec", rate = 0 }'
    metrics = []
    for size in ("135M", "1.35B"):
        text = study_text(arms, "a/accuracy - b/accuracy > 0", head=HEAD.replace("135M", size))
        file = registered(tmp_path, text, size)
        metrics.append(api.study("run", file, dry_run=True, arms=tmp_path).metrics)
    assert (metrics[0]["adapters"].value, metrics[0]["requests"].value) == (1, 20)
    assert metrics[1]["seconds"].value == pytest.approx(10 * metrics[0]["seconds"].value, rel=0.05)
