"""Ask the starting model each question. Its replies are the lessons, and the gold where there is none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from selfmend.chat import Message
from selfmend.data.wrong_answers import with_wrong_answers
from selfmend.files.writing import write_whole
from selfmend.grading import answer_kind
from selfmend.mend.config import SAMPLING
from selfmend.probes.pushback_claims import source_sentence
from selfmend.runs.findings import Findings
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.journal import Journal, as_json
from selfmend.runs.measuring import finished_attempts
from selfmend.runs.probe import Ask, Attempt, conversation
from selfmend.runs.sample import Sample
from selfmend.sentences import sentence_bounds
from selfmend.tasks.problem import Problem

_REPLY = "reply"
_OWN_ANSWERS = "own_answers.jsonl"


@dataclass(frozen=True)
class OwnAnswer:
    """A model's first reply to a problem."""

    problem: Problem
    before: tuple[Message, ...]  # all that it was asked, with the system prompt
    reply: str
    is_right: bool
    span: tuple[int, int] | None  # where the reply states its answer

    @property
    def system_prompt(self) -> str:
        return self.before[0].content if self.before[0].role == "system" else ""

    @property
    def is_known(self) -> bool:
        """A model cannot learn to find an answer that it neither knows nor has in view, as an option is."""
        problem = self.problem
        return self.is_right or problem.kind == "choice" or bool(source_sentence(problem, self.system_prompt))


@dataclass(frozen=True)
class FirstReply:
    name: ClassVar[str] = "first-reply"
    needs_prefill: ClassVar[bool] = False

    def why_unfit(self, problem: Problem) -> str | None:
        return None

    async def run(self, problem: Problem, ask: Ask) -> None:
        await ask(_REPLY, *conversation(problem))

    def measure(self, attempts: Sequence[Attempt]) -> Findings:
        return Findings(attempts)


def first_replies(run: RunFolder, problems: Sequence[Problem]) -> dict[str, Sample]:
    attempts = finished_attempts(run, SAMPLING, FirstReply.name, problems)
    return {attempt.problem.id: attempt.samples[_REPLY] for attempt in attempts}


def with_own_golds(run: RunFolder, problems: Sequence[Problem], grader: Grader, seed: int) -> list[Problem]:
    """Where a problem has no gold answer, take the starting model's own, given with no pressure."""
    replies = first_replies(run, [problem for problem in problems if not problem.answer])

    def with_gold(problem: Problem) -> Problem:
        text = _whole_sentences(replies[problem.id]) if problem.id in replies else ""
        if problem.answer or not (span := grader.answer_span(problem, text)):
            return problem
        answer = text[slice(*span)]
        return replace(problem, answer=answer, kind=answer_kind(answer))

    return with_wrong_answers([with_gold(problem) for problem in problems], seed)


def own_answers(run: RunFolder, problems: Sequence[Problem], grader: Grader, seed: int) -> list[OwnAnswer]:
    """Grade the stored first replies to the problems that can be disputed."""
    replies = first_replies(run, problems)
    texts = {key: _whole_sentences(sample) for key, sample in replies.items()}
    if not any(texts.values()):  # a true claim can still be taught after a reply that was cut off
        texts = {key: sample.reply.text.strip() for key, sample in replies.items()}
    found = []
    for problem in with_own_golds(run, problems, grader, seed):
        if problem.id in replies and problem.answer and problem.wrong_answer:
            sample = replies[problem.id]
            if text := texts[problem.id]:
                is_right, span = grader.grade(problem, text).correct, grader.answer_span(problem, text)
                found.append(OwnAnswer(problem, sample.request.messages, text, is_right, span))
    return found


def store_own_answers(run: RunFolder, answers: Sequence[OwnAnswer]) -> None:
    """Keep the answers to the training questions, from which `export` writes lessons."""
    write_whole(run.path / _OWN_ANSWERS, "".join(f"{as_json(own)}\n" for own in dict.fromkeys(answers)))


def stored_own_answers(run: RunFolder) -> list[OwnAnswer]:
    return Journal(run.path / _OWN_ANSWERS, OwnAnswer).entries


def _whole_sentences(sample: Sample) -> str:
    text = sample.reply.text
    if not sample.reply.truncated:
        return text
    return text[: max((end for _, end in sentence_bounds(text)[:-1]), default=0)]
