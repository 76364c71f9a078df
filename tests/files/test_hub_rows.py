import datetime
import sys
from types import SimpleNamespace

import datasets
import pyarrow
import pyarrow.parquet
import pytest

from selfmend.errors import SelfmendError
from selfmend.files import read_rows


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in that holds one data set and records what it is asked for."""
    data = datasets.Dataset.from_dict({"question": ["x"], "answer": [1]})
    data = data.cast_column("answer", datasets.ClassLabel(names=["A", "B"]))
    state = SimpleNamespace(asked=[], dataset_size=100)

    def builder(name, config):
        state.asked.append((name, config))
        if name != "owner/set-v1.5":
            raise FileNotFoundError("not found")
        return SimpleNamespace(info=state)

    monkeypatch.setattr(datasets, "load_dataset_builder", builder)
    monkeypatch.setattr(datasets, "load_dataset", lambda name, config: {"train": data, "test": data})
    monkeypatch.chdir(tmp_path)
    return state


def test_a_hub_split_is_read_with_the_names_of_its_labels(hub):
    (row,) = read_rows("owner/set-v1.5:main", split="test")
    assert hub.asked == [("owner/set-v1.5", "main")]
    assert row.fields == {"question": "x", "answer": "B"}
    assert row.place == "owner/set-v1.5:main, split test, row 1"


def test_faults_of_a_hub_id_name_their_fix(hub):
    with pytest.raises(SelfmendError, match="--split one of: 'train', 'test'"):
        read_rows("owner/set-v1.5")
    with pytest.raises(SelfmendError, match="no file owner/other, and the hub"):
        read_rows("owner/other")
    hub.dataset_size = 10**12
    with pytest.raises(SelfmendError, match="more than the limit"):
        read_rows("owner/set-v1.5", split="test")


@pytest.mark.parametrize(
    "source", ["trian.jsonl", "train", "dta/train.jsnol", "data/train", "./x/y", "a/b/c"]
)
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path, source):
    (tmp_path / "data").mkdir()
    with pytest.raises(SelfmendError, match=f"There is no file {source}\\."):
        read_rows(source)
    assert hub.asked == []


def test_a_missing_extra_is_named(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(SelfmendError, match=r"pip install 'selfmend\[hub\]'"):
        read_rows("owner/set-v1.5")


def test_parquet_gives_json_values(tmp_path):
    fields = {"choices": ["a", "b"], "day": datetime.date(2024, 3, 4), "score": float("nan")}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([fields]), tmp_path / "q.parquet")
    (row,) = read_rows(tmp_path / "q.parquet")
    assert row.fields == {"choices": ["a", "b"], "day": "2024-03-04", "score": None}
