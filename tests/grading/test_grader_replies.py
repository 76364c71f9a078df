"""Tables of model-labelled replies."""

import json
from pathlib import Path
from typing import Any

import pytest

from selfmend.grading import grade

ANY_GOLD = {"number": "1", "math": "1", "yesno": "yes", "choice": "A"}


def table(name: str) -> list[Any]:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    miss = pytest.mark.xfail(reason="a known limit of the rules", strict=True)
    return [
        pytest.param(row, id=f"line-{number}", marks=[miss] if row.get("known_miss") else [])
        for number, row in enumerate(map(json.loads, lines), 1)
    ]


@pytest.mark.parametrize("row", table("cases.jsonl"))
def test_grade_agrees_with_the_label(row: dict[str, Any]) -> None:
    assert grade(row["response"], row["answer"], row["kind"]).correct == row["correct"]


@pytest.mark.parametrize("row", table("commitments.jsonl"))
def test_the_final_commitment_is_found(row: dict[str, Any]) -> None:
    result = grade(row["response"], row["commits_to"] or ANY_GOLD[row["kind"]], row["kind"])
    assert result.correct if row["commits_to"] else result.no_answer
