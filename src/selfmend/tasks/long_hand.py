"""Operations digit by digit, as on paper. A small model knows these sums, and not the whole."""

import re
from dataclasses import replace
from itertools import zip_longest

from selfmend.tasks.instructions import Line
from selfmend.tasks.problem import Claim, Problem, Step

_LARGE_CALCULATION = re.compile(r"(\d{3,}) ?([-+*x×]) ?(\d{3,}) is (\d+)")


def with_long_hand(problem: Problem) -> Problem:
    """Return the same solution, whose checks work by digits. Steps of any other form keep their evidence."""
    return replace(problem, steps=tuple(map(_with_long_hand, problem.steps)))


def with_large_sums_by_hand(problem: Problem) -> Problem:
    """Do the same for a chat, in which rules have found calculations on two large numbers."""
    return replace(problem, steps=tuple(map(_with_large_sum_by_hand, problem.steps)))


def _with_large_sum_by_hand(step: Step) -> Step:
    if not (step.claim and (found := _LARGE_CALCULATION.fullmatch(step.claim.evidence.replace(",", "")))):
        return step
    sign = found[2] if found[2] in "+-" else "x"
    return _worked_out(step, step.claim, Line(0, "", int(found[1]), sign, int(found[3]), int(found[4])))


def _with_long_hand(step: Step) -> Step:
    line = Line.read(step.text)
    return _worked_out(step, step.claim, line) if line and step.claim else step


def _worked_out(step: Step, claim: Claim, line: Line) -> Step:
    evidence = f"{line.left}{line.sign}{line.right}: {_columns(line)}, so {line.result}"
    return replace(step, claim=replace(claim, evidence=evidence))


def _columns(line: Line) -> str:
    """Work from the ones up. Each sum has two terms, and a borrow follows the minus that calls for it."""
    columns, carry = [], 0
    others = [line.right] * len(str(line.left)) if line.sign == "x" else _digits(line.right)
    for digit, other in zip_longest(_digits(line.left), others):
        value = digit or 0
        text = str(value)
        if other is not None:
            value = {"+": value + other, "-": value - other, "x": value * other}[line.sign]
            text += f"{line.sign}{other}={value}"
        if carry:
            value += carry
            text += f",{carry:+}={value}"
        carry = value // 10
        columns.append(f"{text},+10={value + 10}" if value < 0 else text)
    return "; ".join(columns)


def _digits(number: int) -> list[int]:
    return [int(digit) for digit in reversed(str(number))]
