"""format1/ holds a cut of a real run, and a small random head. Never regenerate it."""

import shutil
from pathlib import Path

import pytest
import torch

from selfmend import api
from selfmend.repair.head import Head

STORED = Path(__file__).with_name("format1")


def test_a_repair_run_of_format_1_opens_whole(tmp_path):
    result = api.report(shutil.copytree(STORED, tmp_path / "run"))
    assert result.complete
    assert [result.metrics[f"{name}/fixed"].value for name in ("vote", "upturn", "upturn-hindsight")] == [
        0,
        1,
        1,
    ]


def test_a_head_of_format_1_gives_the_scores_that_it_gave():
    head = Head.load(STORED)
    scores = [network(torch.arange(4.0)).item() for network in (head.cut, head.gate)]
    assert scores == pytest.approx([0.007874, -0.191591], abs=1e-5)
    assert (head.identity, head.instruction) == ("95b8509e2ef1a12a", "Resolve this concisely.")
