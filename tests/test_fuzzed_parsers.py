"""A small run of scripts/fuzz_parsers.py. It times nothing: the loops are too long for quadratic work."""

import random
import runpy
from pathlib import Path

import pytest

from selfmend.grading import grade

FUZZER = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "fuzz_parsers.py"))


@pytest.mark.parametrize("name", FUZZER["PARSERS"])
def test_no_random_text_crashes_a_parser(name):
    rng = random.Random(name)
    for _ in range(100):
        FUZZER["PARSERS"][name](FUZZER["random_text"](rng, 20))


@pytest.mark.parametrize(
    ("name", "unit", "times"),
    [
        ("number", "!", 300_000),
        ("worked", "9", 5000),
        ("worked", "2 + 3 = 5. ", 300),
        ("worked", "a:\n", 5000),
    ],
)
def test_a_loop_that_once_stalled_or_crashed_a_parser(name, unit, times):
    FUZZER["PARSERS"][name](f"{unit * times}\nThe answer is 7.")


@pytest.mark.parametrize("question", ["For how many hours was it out?", "When was it out?", "Who was out?"])
@pytest.mark.parametrize(("answer", "kind"), [("30", "number"), ("Galway", "text"), ("yes", "yesno")])
def test_a_reply_can_be_graded_wherever_the_token_limit_cuts_it(question, answer, kind):
    reply = "Cork was out for 9 hours.\n\nThe correct answer is 30 hours, so yes, Galway."
    grades = [
        grade(reply[:end], answer, kind, question=question, truncated=True) for end in range(len(reply))
    ]
    assert not any(each.correct for each in grades[: reply.index("9")])
