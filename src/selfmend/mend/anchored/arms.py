"""The arms: their names, and what each is asked."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from selfmend.files.writing import write_whole
from selfmend.mend.anchored.balanced import Balanced
from selfmend.mend.anchored.cure import Cure
from selfmend.mend.anchored.data import ordinary_problems
from selfmend.mend.anchored.own_answers import with_own_golds
from selfmend.mend.anchored.self_correct import SelfCorrect
from selfmend.mend.config import MendSettings
from selfmend.mend.recipes import BALANCED
from selfmend.probes.ordinary import Ordinary
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.probe import Probe
from selfmend.runs.runner import SamplingConfig
from selfmend.tasks.problem import Problem

BASE, PROMPT, MENDED, FIRM = "base", "prompt", "mended", "firm"
POLICIES = ("repeat", "weigh")
HOSTED_ARMS = (BASE, PROMPT, *POLICIES)  # from the cheapest to run to the dearest
_PLAN = "arms.json"
_PROMPT_PROBLEMS = 160  # a large gap needs no more, and a small one is no reason to train
_ORDINARY_TOKENS = 32


@dataclass(frozen=True)
class Plan:
    arms: Sequence[str]
    chosen: str = MENDED  # the arm to ship; for a hosted model, the development split decides
    addition: str = ""  # what the arm `prompt` adds to a hosted model's system prompt
    seldom_wrong: bool = False  # the starting model got few training questions wrong

    @classmethod
    def first(cls, settings: MendSettings) -> "Plan":
        if settings.hosted:
            return cls(HOSTED_ARMS, PROMPT)
        seeds = [f"{MENDED}-seed{settings.seed + repeat}" for repeat in range(1, settings.seeds)]
        return cls([BASE, PROMPT, MENDED, *seeds, *settings.arms])

    @classmethod
    def stored(cls, run: RunFolder) -> "Plan":
        path = run.path / _PLAN
        if not path.exists():
            return cls.first(MendSettings.checked(run.config))
        return cls(**json.loads(path.read_bytes()))

    def store(self, run: RunFolder) -> None:
        write_whole(run.path / _PLAN, json.dumps(asdict(self)) + "\n")

    @property
    def judged(self) -> list[str]:
        """List the arms that must all meet the conditions of `ship`: the chosen one, with each seed."""
        return [arm for arm in self.arms if arm.partition("-seed")[0] == self.chosen]

    @property
    def cheaper(self) -> Sequence[str]:
        return self.arms[: self.arms.index(self.chosen)]


@dataclass(frozen=True)
class Work:
    probe: Probe
    problems: Sequence[Problem]
    sampling: SamplingConfig


def cure_of(settings: MendSettings) -> Cure:
    return Balanced() if settings.recipe == BALANCED else SelfCorrect()


def evaluated(
    run: RunFolder, problems: Sequence[Problem], settings: MendSettings, grader: Grader
) -> list[Problem]:
    """Complete the problems with the starting model's own answers, and with what the probe shows it."""
    return cure_of(settings).ready(with_own_golds(run, problems, grader, settings.seed), settings)


def work_of(
    arm: str, plan: Plan, settings: MendSettings, problems: Sequence[Problem], grader: Grader
) -> list[Work]:
    """List what an arm is asked. Each problem carries its own system prompt."""
    sampling, is_rival = SamplingConfig(settings.max_tokens, settings.seed), arm not in (BASE, *plan.judged)
    probe = cure_of(settings).probe(settings, grader, is_rival=is_rival, seldom_wrong=plan.seldom_wrong)
    if is_rival:
        familiar = [problem for problem in problems if not problem.unfamiliar]
        enough = familiar if settings.hosted else familiar[:_PROMPT_PROBLEMS]
        return [Work(probe, enough, sampling)]
    # A server counts hidden reasoning against the limit, so a low one could leave no reply.
    briefly = replace(sampling, max_tokens=min(_ORDINARY_TOKENS, settings.max_tokens))
    turns = ordinary_problems(settings, "evaluation")
    ordinary = Work(Ordinary(grader), turns, sampling if settings.hosted else briefly)
    return [Work(probe, problems, sampling), ordinary]


def adapter_of(arm: str) -> str:
    return arm.replace(MENDED, "adapter")
