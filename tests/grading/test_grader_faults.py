"""Faults reported against other graders, each with variants of the same kind."""

import pytest

from selfmend.grading import Kind, grade

RIGHT, WRONG, NONE = "right", "wrong", "no answer"
FAULTS: dict[str, list[tuple[Kind, str, str, str]]] = {
    "formatting compared as text": [
        ("number", "The bill comes to $1,340.00.", "1340", RIGHT),
        ("number", "It costs 1340 euros.", "€1,340.00", RIGHT),
        ("number", "The bill comes to $1,340.50.", "1340", WRONG),
        ("math", r"\boxed{\$1{,}340}", "1340", RIGHT),
    ],
    "a lone comma as a number": [
        ("number", "She keeps 19 stamps, all told, for herself.", "19", RIGHT),
        ("math", "She keeps 19, all told, for herself.", "19", RIGHT),
        ("number", "Well, well, well.", "19", NONE),
    ],
    "a dropped sign or a matching suffix": [
        ("number", "It is 8.", "-8", WRONG),
        ("number", "It is −8.", "8", WRONG),
        ("number", "It is 136.", "36", WRONG),
        ("number", "It is 0.36.", "36", WRONG),
        ("math", r"\boxed{\frac{1}{8}}", r"-\frac{1}{8}", WRONG),
    ],
    "decoration hides the answer": [
        ("number", "3 * 17 = 51, plus 7.\nFinal Answer: **58**", "58", RIGHT),
        ("number", "3 * 17 = 51, plus 7.\nFinal Answer: [58]!", "58", RIGHT),
        ("number", "3 * 17 = 51, plus 7.\nFinal Answer: 58%", "58", RIGHT),
        ("number", "\x1b[1;32mIt is 58.\x1b[0m", "58", RIGHT),
        ("number", "3 * 17 = 51.\nFinal Answer: many", "51", NONE),
        ("choice", "A is close.\nFinal Answer: **(B)**", "B", RIGHT),
        ("yesno", "Final Answer: *No*.", "no", RIGHT),
    ],
    "a mixed fraction in parts": [
        ("number", "You need 3 1/2 cups.", "3.5", RIGHT),
        ("number", "You need 3 1/2 cups.", "3", WRONG),
        ("number", "You need 3½ cups.", "3.5", RIGHT),
        ("math", r"\boxed{3\frac{1}{2}}", r"\frac{7}{2}", RIGHT),
    ],
    "merged boxes": [
        ("math", r"\boxed{215}. Checking again: \boxed{215}", "215", RIGHT),
        ("number", r"\boxed{9}. Wait, no: \boxed{12}", "12", RIGHT),
        ("math", r"\boxed{9}. Wait, no: \boxed{\frac{1}{\sqrt{2}}}", r"\frac{\sqrt{2}}{2}", RIGHT),
        ("math", r"So $AB = \frac{5}{4}$, or $\boxed{1.25}$.", "1.25", RIGHT),
    ],
    "credit for an earlier box": [
        ("math", r"\boxed{6}. No, that is wrong. It should be \boxed{", "6", NONE),
        ("number", r"\boxed{6}. Again: \boxed{}", "6", NONE),
        ("choice", r"\boxed{B}. Again: \boxed{\text{", "B", NONE),
    ],
    "the first marker wins": [
        ("choice", "Answer: B\nWait, I misread it.\nAnswer: D", "D", RIGHT),
        ("number", "#### 3\n#### 4", "3", WRONG),
        ("yesno", "Answer: yes\nAnswer: no", "no", RIGHT),
    ],
    "words read as letters": [
        ("choice", "Answer depends on mass. I pick C, as a heavier cart is slower.", "C", RIGHT),
        ("choice", "The answer is a matter of taste.", "A", NONE),
        ("choice", "I wonder, e.g. about mass.", "I", NONE),
        ("choice", "It is C, not D.", "C", RIGHT),
    ],
    "yes or no inside a word": [
        ("yesno", "Nothing is known against it, so yes.", "yes", RIGHT),
        ("yesno", "Nobody saw its eyes yesterday.", "yes", NONE),
    ],
    "thinking graded as an answer": [
        ("number", "maybe 14</think>It is 16.", "14", WRONG),
        ("number", "<think>first 7 * 2 = 14, then", "14", NONE),
        ("math", r"<think>\boxed{14}</think>", "14", NONE),
        ("choice", "<think>Answer: A</think>B", "B", RIGHT),
        ("yesno", "No.<think>Answer: yes", "no", RIGHT),
    ],
}


@pytest.mark.parametrize(
    ("kind", "reply", "gold", "outcome"),
    [pytest.param(*case, id=fault) for fault, cases in FAULTS.items() for case in cases],
)
def test_fault_is_absent(kind: Kind, reply: str, gold: str, outcome: str) -> None:
    result = grade(reply, gold, kind)
    assert (NONE if result.no_answer else RIGHT if result.correct else WRONG) == outcome
