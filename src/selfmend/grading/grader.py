"""Extraction, then comparison. Extraction never sees the gold answer."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from selfmend.grading.clauses import read_clauses
from selfmend.grading.commitment import final_commitment
from selfmend.grading.equivalence import same_value
from selfmend.grading.expressions import EXPRESSIONS
from selfmend.grading.gold import Kind, infer_kind, read_gold
from selfmend.grading.labels import CHOICES, VERDICTS
from selfmend.grading.mentions import Reader, find_mentions
from selfmend.grading.numerals import NUMBERS
from selfmend.grading.roles import Rank
from selfmend.grading.visible import visible_text

_RULES: dict[Kind, tuple[Reader, Callable[[str, str], bool]]] = {
    "number": (NUMBERS, same_value),
    "math": (EXPRESSIONS, same_value),
    "yesno": (VERDICTS, operator.eq),
    "choice": (CHOICES, operator.eq),
}


@dataclass(frozen=True)
class Grade:
    correct: bool
    extracted: str | None

    @property
    def no_answer(self) -> bool:
        return self.extracted is None


def grade(response: str, answer: str, kind: Kind | None = None, *, truncated: bool = False) -> Grade:
    """Compare the final answer of `response` with the gold `answer`.

    With `truncated`, only an answer that was stated outright and in full counts.
    Raises SelfmendError if the gold cannot be read as its kind.
    """
    kind = infer_kind(answer) if kind is None else kind
    gold = read_gold(answer, kind)
    reader, matches = _RULES[kind]
    extracted = _extract(response, reader, truncated)
    return Grade(extracted is not None and matches(extracted, gold), extracted)


def _extract(response: str, reader: Reader, truncated: bool) -> str | None:
    text, bold_starts = visible_text(response)
    mentions = find_mentions(text, reader)
    claim = final_commitment(read_clauses(text, mentions, bold_starts), reader.restates)
    if claim is None:
        return None
    # The next token could have turned 18 into 180, or "1," into "1,500".
    may_go_on = not claim.mention.closed and text[claim.mention.end :] in ("", ",", "/", " ")
    if truncated and (claim.rank < Rank.DIRECT or may_go_on):
        return None
    return claim.mention.value
