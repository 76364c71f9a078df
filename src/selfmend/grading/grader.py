"""Extraction, then comparison. Only an answer in words is looked for with the gold in view."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from selfmend.errors import SelfmendError
from selfmend.grading import sequences
from selfmend.grading.dates import years_of_period
from selfmend.grading.echo import without_echo
from selfmend.grading.equivalence import is_readable, same_value
from selfmend.grading.facts import contradiction, is_sentence, key_fact, opening_verdict, restates
from selfmend.grading.gold import final_part, infer_kind, is_formula, read_gold
from selfmend.grading.languages import UNKNOWN, glossed
from selfmend.grading.matching import is_broader
from selfmend.grading.nouns import counts_another, noun_after
from selfmend.grading.quantities import NUMBER
from selfmend.grading.question import read_question
from selfmend.grading.reading import AnswerKind, Lack, Reading, read_reply, readable
from selfmend.grading.units import period_after, read_amount, unit_after
from selfmend.grading.visible import addressed_text
from selfmend.grading.words import fold

_OTHER_LANGUAGE = "The reply is in a language that the rules cannot compare with the gold answer."


@dataclass(frozen=True)
class Grade:
    correct: bool
    extracted: str | None
    unclear: bool = False  # the rules could not read the reply, so it is neither right nor known to be wrong
    reason: str = field(default="", compare=False)

    @property
    def no_answer(self) -> bool:
        return self.extracted is None


def grade(
    response: str,
    answer: str,
    kind: AnswerKind | None = None,
    *,
    truncated: bool = False,
    question: str = "",
    aliases: Sequence[str] = (),
) -> Grade:
    """Compare the answer that `response` gives to `question` with the gold `answer` and its `aliases`.

    With `truncated`, only an answer that was stated outright and in full counts.
    Raises SelfmendError if the gold cannot be read as its kind.
    """
    kind = answer_kind(answer) if kind is None else kind
    if kind == "text":
        return _grade_text(response, (answer, *aliases), question, truncated)
    read_gold(answer, kind)
    if kind in ("number", "math") and (in_english := _in_english(answer, question)) != answer:
        if answer.endswith(".000"):  # German for thousands, and never a decimal
            return grade(response, in_english, truncated=truncated, question=question, aliases=aliases)
        aliases = (*aliases, in_english) if _in_english(in_english, question) == in_english else aliases
    reading = read_reply(response, question, kind, (), truncated)
    if reading.value is None:
        graded = _unanswered(reading)
    else:
        graded = _compared(reading.value, answer, is_value_of(reading, answer, kind, question))
        if kind == "number" and not graded.correct and reading.answer:
            # The unit may be all that is wrong, so the reason shows it.
            unit = reading.text[reading.answer.end : unit_after(reading.text, reading.answer.end)[1]]
            unit = unit or noun_after(reading.text, reading.answer.end)
            if period := period_after(reading.text, reading.answer.end):
                unit += f" per {period}"
            graded = replace(graded, reason=_compared(reading.value + unit, answer, False).reason)
        is_plain = reading.answer and (reading.answer.boxed or (kind == "choice" and reading.is_outright))
        if reading.language == UNKNOWN and not graded.correct and not is_plain:
            graded = _unsure(reading.value, _OTHER_LANGUAGE)
    if not (graded.correct or truncated) and without_echo(response, question).strip() == answer.strip():
        return _compared(answer, answer, True)
    if aliases and not graded.correct:
        others = (
            grade(response, alias, truncated=truncated, question=question)
            for alias in aliases
            if alias.strip()
        )
        return next((other for other in others if other.correct), graded)
    return graded


def _in_english(answer: str, question: str) -> str:
    """Read a gold answer by the conventions of its question's language, such as the decimal comma."""
    return answer if "\\" in answer else glossed(answer, read_question(question).language)


def answer_kind(answer: str) -> AnswerKind:
    """Judge the kind of a gold answer. Whatever is no number, verdict, letter or formula is text."""
    kind = infer_kind(answer)
    if kind != "math":
        return kind
    written = final_part(answer)
    return "math" if is_formula(written) and ("\\" in written or is_readable(written)) else "text"


def fitting_kind(answer: str, kind: AnswerKind) -> AnswerKind:
    """Keep a problem's kind, unless a claim of another kind, such as "a month", stands in for its gold."""
    try:
        if kind != "text":
            read_gold(answer, kind)
    except SelfmendError:
        return answer_kind(answer)
    return kind


def is_value_of(reading: Reading, answer: str, kind: AnswerKind, question: str) -> bool:
    """Say whether the answer that was read is `answer`, which is of a kind other than text."""
    if reading.value is None or kind == "text":
        return False
    gold = read_gold(answer, kind)
    if kind in ("yesno", "choice"):
        return reading.value == gold
    if kind != "number":
        return same_value(reading.value, gold)
    written = final_part(answer)
    return _is_number(reading, reading.value, written, gold, question) and not (
        _has_other_period(reading, written) or counts_other_things(reading, written, question)
    )


def _is_number(reading: Reading, value: str, written: str, gold: str, question: str) -> bool:
    wanted, given, asking = read_amount(written), reading.amount, read_question(question).asking
    if wanted and given and wanted.unit and (":" in value or given.unit not in ("", wanted.unit)):
        return given.equals(wanted)
    scale = re.search(r" (thousand|[mb]illion)\Z", value)
    if scale and scale[1] in asking:  # "How many million...?" "80 million."
        return any(same_value(each, gold) for each in (value, value[: scale.start()]))
    if same_value(value, gold) or any(same_value(year.value or "", gold) for year in reading.beside):
        return True
    # Asked when, and not in which year, people take the right decade or century.
    if reading.answer and re.fullmatch("[0-9]{3,4}", gold) and asking.startswith("when"):
        return int(gold) in years_of_period(reading.text, reading.answer.start)
    return False


def counts_other_things(reading: Reading, gold: str, question: str) -> bool:
    if reading.answer is None:
        return False
    return counts_another(gold, reading.text, reading.answer.start, read_question(question), reading.language)


def _has_other_period(reading: Reading, gold: str) -> bool:
    """Tell $12 a year from $12 a month."""
    if not reading.answer or not (number := NUMBER.search(gold)):
        return False
    periods = {period_after(gold, number.end()), period_after(reading.text, reading.answer.end)}
    return len(periods - {""}) == 2


def short_answers(accepted: Sequence[str], question: str) -> tuple[str, ...]:
    """Give the answers to look for in a reply. A sentence stands for the fact with which it answers."""
    short = (key_fact(answer, question) or answer if is_sentence(answer) else answer for answer in accepted)
    return tuple(dict.fromkeys(answer for answer in short if answer.strip()))


def _grade_text(response: str, accepted: Sequence[str], question: str, truncated: bool) -> Grade:
    if not truncated and (bare := without_echo(addressed_text(response), question).strip().removesuffix(".")):
        for answer in accepted:
            if fold(bare) == fold(answer.strip().removesuffix(".")):
                return _compared(bare, answer, True)
    asked = read_question(question)
    if sequences.is_sequence(accepted[0], asked):
        stated = sequences.stated_answer(without_echo(response, question), truncated)
        if stated is None:
            return Grade(False, None, True, (Lack.CUT if truncated else Lack.UNREAD).value)
        return _compared(
            stated, accepted[0], sequences.normalised(stated) in map(sequences.normalised, accepted)
        )
    reference = accepted[0]
    if verdict := opening_verdict(reference):
        graded = grade(response, verdict, "yesno", truncated=truncated, question=question)
    else:
        graded = _grade_words(response, accepted, question, truncated)
    if not is_sentence(reference):
        return graded
    text = readable(without_echo(response, question))[0]
    if graded.correct and (figure := contradiction(reference, text, question)):
        return Grade(False, graded.extracted, reason=f"The reply says {figure}, against the reference.")
    has_key = bool(verdict or key_fact(reference, question))
    if truncated or not text.strip() or (has_key and not graded.unclear):
        return graded
    agrees = restates(reference, text, question)
    if agrees is None or (agrees and has_key and not verdict):
        lack = read_reply(response, question, "text").lack
        is_settled = lack == Lack.DECLINED or graded.correct
        return (
            graded
            if is_settled
            else _unsure(graded.extracted, "The reply and the reference share too few words to compare.")
        )
    verb = "restates" if agrees else "denies"
    return Grade(agrees, graded.extracted or text[:80], reason=f"The reply {verb} the reference.")


def _grade_words(response: str, accepted: Sequence[str], question: str, truncated: bool) -> Grade:
    reading = read_reply(response, question, "text", short_answers(accepted, question), truncated)
    if reading.answer is None:
        return _unanswered(reading)
    extracted = reading.written(reading.answer)
    if reading.answer.known:
        return _compared(extracted, reading.answer.value or "", True)
    goes_on = re.match(r" (?:of|with|that|which|who)\b|,? in [^.]*[A-Z]", reading.text[reading.answer.end :])
    for answer in () if goes_on else accepted:
        if is_broader(extracted, answer, read_question(question)):
            return _compared(extracted, answer, True)
    is_foreign = reading.language not in ("en", read_question(question).language)
    if reading.language == UNKNOWN or (is_foreign and reading.answer.shape == "phrase"):
        return _unsure(extracted, _OTHER_LANGUAGE)
    if reading.answer.shape == "amount":
        extracted += noun_after(reading.text, reading.answer.end)
    return _compared(extracted, accepted[0], False)


def _unsure(extracted: str | None, reason: str) -> Grade:
    return Grade(False, extracted, True, reason)


def _compared(extracted: str, gold: str, correct: bool) -> Grade:
    verb = "matches" if correct else "does not match"
    return Grade(
        correct, extracted, reason=f'The reply answers "{extracted[:80]}", which {verb} "{gold[-80:]}".'
    )


def _unanswered(reading: Reading) -> Grade:
    lack = reading.lack or Lack.UNREAD
    return Grade(False, None, lack in (Lack.CUT, Lack.UNREAD, Lack.EMPTY), lack.value)
