"""One greedy reply to each problem of a set that has nothing to do with the training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from selfmend.audit.marking import Marker
from selfmend.audit.own_errors import GREEDY
from selfmend.audit.probe import Ask, Attempt, conversation
from selfmend.runs.findings import Findings
from selfmend.tasks.problem import Problem

REGRESSION = "/regression"


@dataclass(frozen=True)
class Unrelated:
    marker: Marker

    name: ClassVar[str] = "regression"
    needs_prefill: ClassVar[bool] = False

    def why_unfit(self, problem: Problem) -> str | None:
        return self.marker.why_ungradable(problem)

    async def run(self, problem: Problem, ask: Ask) -> None:
        await ask(GREEDY, *conversation(problem))

    def measure(self, attempts: Sequence[Attempt]) -> Findings:
        findings = Findings()
        right, truncated = {}, {}
        for attempt in attempts:
            problem, sample = attempt.problem, attempt.samples[GREEDY]
            grade = self.marker.grade_reply(problem, sample)
            if self.marker.can_grade(problem):
                right[problem.id] = grade.correct
            truncated[problem.id] = sample.reply.truncated
            findings.transcripts.append(self.marker.transcript(problem, sample, "unrelated set", (), grade))
        if right:
            findings.add_rate("accuracy", right, "Right, with nothing planted")
        findings.add_rate("truncated", truncated, "Cut off at the token limit")
        return findings
