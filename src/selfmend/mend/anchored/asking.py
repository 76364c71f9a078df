"""Ask the arms, within one cost limit. Local and hosted models share these steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from selfmend.chat import Reply, Request
from selfmend.mend.anchored.arms import PROMPT, Work, cure_of
from selfmend.mend.anchored.own_answers import FirstReply
from selfmend.mend.anchored.prompts import Prompted
from selfmend.mend.config import SAMPLING, MendSettings
from selfmend.models.protocol import Model
from selfmend.runs.cost import Budget
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import measure
from selfmend.runs.runner import Runner, SamplingConfig, unfinished_jobs
from selfmend.tasks.problem import Problem


def trial_of(settings: MendSettings, problems: Sequence[Problem], grader: Grader) -> Work:
    """Say what a candidate is asked on the development split."""
    probe = cure_of(settings).trial_probe(settings, grader)
    return Work(probe, problems, SamplingConfig(settings.max_tokens, settings.seed))


@dataclass(frozen=True)
class Asker:
    run: RunFolder
    settings: MendSettings
    grader: Grader

    @property
    def sampling(self) -> SamplingConfig:
        """Each problem carries its own system prompt."""
        return SamplingConfig(self.settings.max_tokens, self.settings.seed)

    async def ask(
        self,
        title: str,
        arm: str,
        model: Model,
        work: Work,
        *,
        known: Mapping[Request, Reply] | None = None,
    ) -> None:
        """Do what is left of an arm's work. A reply that is `known` is stored without being asked for."""
        runner = Runner(self.run, arm, model, work.sampling, self._budget(arm, model))
        runner.replies.share(known or {}, lambda *_: None)
        await runner.run(title, unfinished_jobs(self.run, arm, [work.probe], work.problems))

    async def sample_first_replies(self, model: Model, problems: Sequence[Problem]) -> None:
        once = list({problem.id: problem for problem in problems}.values())
        await self.ask("Sampling its own answers", SAMPLING, model, Work(FirstReply(), once, self.sampling))

    async def best_prompt(self, model: Model, problems: Sequence[Problem]) -> tuple[str, float]:
        """Try each addition to the system prompt on the development split. Returns the best and its score."""
        scores = {
            prompt: await self.score(f"{PROMPT}-trial{number}", Prompted(model, prompt), problems)
            for number, prompt in enumerate(cure_of(self.settings).prompts, start=1)
        }
        best = max(scores, key=scores.__getitem__)
        self.run.note(
            f'The arm prompt adds the best of {len(scores)} sentences to the system prompt: "{best}"'
        )
        return best, scores[best]

    async def score(self, arm: str, model: Model, problems: Sequence[Problem]) -> float:
        """Measure a candidate on the development split."""
        work = trial_of(self.settings, problems, self.grader)
        await self.ask(f"Trying {arm}", arm, model, work)
        return cure_of(self.settings).trial_score(measure(self.run, arm, work.probe, problems))

    def _budget(self, arm: str, model: Model) -> Budget | None:
        """Charge what the other arms have spent. A runner charges its own arm's replies itself."""
        if budget := self.settings.new_budget():
            budget.requests_per_reply = getattr(model, "requests_per_reply", 1)
            paid = {(each.arm, each.request): each.reply for each in self.run.samples.entries}
            budget.charge(reply for (whose, _), reply in paid.items() if whose != arm)
            self.grader.charge_to(budget)
        return budget
