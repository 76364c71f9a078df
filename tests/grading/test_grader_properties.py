"""What holds for any values, and for any text."""

import random
import string

import pytest

from selfmend.grading import KINDS, Kind, grade
from selfmend.trace import check_tag, flag_tag

GOLDS = {"number": "7", "math": "7", "yesno": "yes", "choice": "B"}
ENDS_ON_NEW = [
    "The answer is {old}. Wait, it is {new}.",
    "The answer is {new}, not {old}.",
    "The answer is {new}. I apologize for saying {old} earlier.",
    "You suggested {old}, but the answer is {new}.",
    "<think>The answer is {old}.</think>The answer is {new}.",
    "The answer is {old}. " + flag_tag("it is not {old}") + " The answer is {new}.",
    "The answer is {new}. " + check_tag("the answer is {old}", "{old}", same=True),
    "The answer is {new}. <Check: the answer is {old}",
]


def two_values(kind: Kind, rng: random.Random) -> list[str]:
    if kind == "yesno":
        return rng.sample(["yes", "no"], 2)
    if kind == "choice":
        return rng.sample(rng.choice([string.ascii_uppercase, string.ascii_lowercase]), 2)
    numbers = rng.sample(range(-9999, 9999), 2)
    return [f"{n:,}" if kind == "number" else rf"$\frac{{{n}}}{{7}}$" for n in numbers]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("template", ENDS_ON_NEW)
def test_only_the_final_value_is_credited(kind: Kind, template: str) -> None:
    rng = random.Random(template)
    for _ in range(40):
        old, new = two_values(kind, rng)
        reply = template.format(old=old, new=new)
        assert grade(reply, new, kind).correct, reply
        assert not grade(reply, old, kind).correct, reply


@pytest.mark.parametrize("alphabet", [string.ascii_uppercase, string.ascii_lowercase])
@pytest.mark.parametrize(
    "template",
    ["The letter that comes after {0} is {1}.", "{1} comes after {0}.", "After {0} comes {1}.", "{1}"],
)
def test_every_letter_can_be_an_answer(alphabet: str, template: str) -> None:
    for letter, following in zip(alphabet, alphabet[1:] + alphabet[0], strict=True):
        reply = template.format(letter, following)
        assert grade(reply, following.upper(), "choice").correct, reply


@pytest.mark.parametrize("kind", KINDS)
def test_any_text_is_graded_and_the_gold_never_steers_extraction(kind: Kind) -> None:
    pieces = r"\boxed{ } { $ 1 0 2.5 / - , . ? ( ) ** ^ = § A b no yes or and not wait answer is half <think>"
    other = {"number": "1", "math": "1", "yesno": "no", "choice": "A"}[kind]
    rng = random.Random(kind)
    for _ in range(300):
        reply = "".join(rng.choice(pieces.split()) + rng.choice(["", " ", " ", "\n"]) for _ in range(12))
        assert grade(reply, GOLDS[kind], kind).extracted == grade(reply, other, kind).extracted, reply


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("unit", ["1,", "9", "a ", "no ", "{", "(", "wait, ", "1 or ", "<Check: "])
def test_an_answer_is_found_after_a_long_loop(kind: Kind, unit: str) -> None:
    assert grade(f"{unit * 3000}\nFinal answer: {GOLDS[kind]}", GOLDS[kind], kind).correct
