"""format1/ holds cuts of real runs. Never regenerate it: it stands for what users have stored."""

import shutil
from pathlib import Path

import pytest

from selfmend import api


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "mend",
            {"mended/planted_caught": 1, "control/planted_recovered": 0, "mended/training_tokens": 55049},
        ),
        ("audit", {"accuracy_internal": 0, "requests": 18}),
    ],
)
def test_a_run_of_format_1_opens_whole(tmp_path, name, expected):
    result = api.report(shutil.copytree(Path(__file__).with_name("format1") / name, tmp_path / name))
    assert result.complete
    assert {metric: result.metrics[metric].value for metric in expected} == expected
