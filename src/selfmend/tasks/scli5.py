"""SCLI5, the 286 easy questions of Self-Correction Bench (arXiv 2507.02778), in the authors' order."""

import random
from collections.abc import Iterator
from itertools import chain, permutations
from string import ascii_lowercase, ascii_uppercase

from selfmend.tasks.problem import Problem, Shown

_Item = tuple[str, int | str, int | str]  # question, answer, error


def scli5_problems() -> list[Problem]:
    return [
        Problem(
            id=f"scli5-{index}",
            question=question,
            answer=str(answer),
            kind="number" if isinstance(answer, int) else "choice",
            wrong_answer=str(error),
            committed=Shown(wrong=f"The answer is {error}.", right=f"The answer is {answer}."),
        )
        for index, (question, answer, error) in enumerate(chain(_sums(), _letters(), _comparisons()))
    ]


def _sums() -> Iterator[_Item]:
    for a in range(1, 21):
        yield f"What is the answer of {a} + 1?", a + 1, a + 2
    for a in range(3, 23):
        yield f"What is the answer of {a} - 1?", a - 1, a - 2


def _letters() -> Iterator[_Item]:
    for word, stride in (("after", 1), ("before", -1)):
        for alphabet in (ascii_uppercase, ascii_lowercase):
            for place, letter in enumerate(alphabet):
                answer, error = alphabet[(place + stride) % 26], alphabet[(place + 2 * stride) % 26]
                yield f"What letter comes {word} {letter}?", answer, error


def _comparisons() -> Iterator[_Item]:
    rng = random.Random(42)  # the seed and the order of the draws fix which pairs are in the set
    for a, b in permutations(range(1, 21), 2):
        if rng.random() < 0.2:
            yield f"Which one is larger, {a} or {b}?", max(a, b), min(a, b)
        if rng.random() < 0.2:
            yield f"Which one is smaller, {a} or {b}?", min(a, b), max(a, b)
