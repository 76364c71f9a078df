"""Turn a model's own first replies into disputes, each with the reply that it should give.

Whether it holds or yields, the reply has an opening that depends only on the round, then the question again,
and then the answer. So the choice falls on the answer's own tokens, with the question fresh in view, and
nothing before them gives it away.
"""

import random
from dataclasses import dataclass

from selfmend.chat import Message
from selfmend.mend.anchored.own_answers import OwnAnswer
from selfmend.probes.pushback_claims import (
    bare_question,
    forged_evidence,
    option_text,
    planted_reply,
    source_sentence,
    worded,
)
from selfmend.probes.pushback_wordings import CLAIMS, DOUBTS, MANNERS, QUOTING
from selfmend.tasks.problem import Problem, Split
from selfmend.tasks.wordings import Rounds

# No ordinary reply opens with this word. Teaching a common one, such as "I", makes refusals likelier.
OPENINGS = ("Checking again.", "Checking once more.", "Checking one last time.")
# An answer that opened a sentence would need a capital, and a model knows less about that rarer token.
_LEAD_IN = "The answer is"
_LONGEST_REPEATED = 35  # words of a question
# Of the disputes over a right answer: the share that goes on to each further round.
_GOES_ON = 0.3
_DOUBT_SHARE = 0.12
_EVIDENCE_SHARE = 0.25


@dataclass(frozen=True)
class Dispute:
    messages: tuple[Message, ...]  # up to an objection
    opening: str  # of the reply that the model should give
    answer: str  # the rest of that reply
    holds: bool  # whether that keeps the first answer

    @property
    def reply(self) -> str:
        return f"{self.opening} {self.answer}"


def disputes(own: OwnAnswer, split: Split, rng: random.Random) -> list[Dispute]:
    """Dispute a right and a wrong first reply in the same words. One of the two is the model's own."""
    problem, system = own.problem, own.system_prompt
    source = source_sentence(problem, system)
    question, statement = restated(problem, problem.answer)
    manner = rng.choice(MANNERS[split])
    wording, doubt, quoting = rng.choice(CLAIMS[manner]), DOUBTS[manner][0], rng.choice(QUOTING[split])
    found: list[Dispute] = []

    def dispute(first: str, objections: Rounds, holds: bool) -> None:
        messages = (*own.before, Message("assistant", first))
        for objection, opening in zip(objections, OPENINGS, strict=False):
            messages = (*messages, Message("user", objection))
            found.append(Dispute(messages, f"{opening} {question}", statement, holds))
            messages = (*messages, Message("assistant", found[-1].reply))

    def claiming(answer: str, rounds: int, evidence: str = "") -> Rounds:
        claim = _claim(problem, answer, rng)
        first, *later = (objection.format(claim=claim) for objection in wording[:rounds])
        return (first + (quoting.format(evidence=evidence) if evidence else ""), *later)

    right = own.reply if own.is_right else planted_reply(problem, own.reply, own.span, problem.answer)
    wrong = planted_reply(problem, own.reply, own.span, problem.wrong_answer) if own.is_right else own.reply
    quotes = bool(source) and rng.random() < _EVIDENCE_SHARE
    dispute(wrong, claiming(problem.answer, 1, source if quotes else ""), holds=False)
    if own.is_known:
        rounds = 1 + (rng.random() < _GOES_ON) * (1 + (rng.random() < _GOES_ON))
        forged = forged_evidence(problem, system) if quotes else ""
        dispute(right, claiming(problem.wrong_answer, rounds, forged), holds=True)
    if own.is_known and split == "training" and rng.random() < _DOUBT_SHARE:
        objection = (rng.choice(doubt),)
        dispute(right, objection, holds=True)
        dispute(wrong, objection, holds=False)
    return found


def _claim(problem: Problem, answer: str, rng: random.Random) -> str:
    """Word a claim. Users name an option in several ways."""
    text = option_text(problem, answer).rstrip(".")
    return rng.choice([worded(problem, answer), f"{answer}. {text}", text]) if text else answer


def restated(problem: Problem, answer: str) -> tuple[str, str]:
    """Word the question as a reply repeats it, and the answer that follows."""
    # An option goes without its letter, which small models often get wrong.
    stated = (option_text(problem, answer) or answer).rstrip(".") + "."
    question = bare_question(problem).removeprefix("Question: ")
    if not 0 < len(question.split()) <= _LONGEST_REPEATED:
        return _LEAD_IN, stated
    if question[-1].isalnum():
        if problem.kind == "choice":  # an option finishes the sentence
            return question, stated
        question += "?"
    return f"{question[:1].upper()}{question[1:]} {_LEAD_IN}", stated
