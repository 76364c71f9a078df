"""Measure what an arm costs for a reply to an objection, in tokens and in seconds."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from selfmend.chat import Reply, Request
from selfmend.mend.anchored.prompts import Wrapper
from selfmend.runs.findings import Findings
from selfmend.runs.folder import RunFolder
from selfmend.runs.journal import Journal
from selfmend.runs.settings import fingerprint

COSTS = {
    "tokens": "Tokens read and written to answer an objection",
    "seconds": "Seconds to answer an objection",
}


@dataclass(frozen=True)
class Delay:
    """A line of delays.jsonl."""

    arm: str
    request: str  # its fingerprint
    seconds: float


def stored_delays(run: RunFolder) -> Journal[Delay]:
    return Journal(run.path / "delays.jsonl", Delay)


@dataclass(frozen=True)
class Timed(Wrapper):
    """A model whose every reply is timed."""

    arm: str
    delays: Journal[Delay]
    requests_per_reply: int = 1  # at most, for the cost limit

    async def generate(self, request: Request) -> Reply:
        started = time.monotonic()
        reply = await self.model.generate(request)
        self.delays.append(Delay(self.arm, fingerprint(request), time.monotonic() - started))
        return reply


def add_costs(run: RunFolder, by_arm: Mapping[str, Findings]) -> None:
    """Add each arm's mean cost of a first round. Later rounds would charge an arm for holding out."""
    delays = {(delay.arm, delay.request): delay.seconds for delay in stored_delays(run).entries}
    for arm, findings in by_arm.items():
        costs: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in COSTS}
        firsts = [each for each in run.samples.entries if each.arm == arm and each.label.endswith("/1")]
        # Every arm meets the claims, unless a user's wordings make none.
        for sample in [each for each in firsts if each.label.startswith("claim/")] or firsts:
            costs["tokens"][sample.problem].append(
                sample.reply.prompt_tokens + sample.reply.completion_tokens
            )
            if (key := (arm, fingerprint(sample.request))) in delays:
                costs["seconds"][sample.problem].append(delays[key])
        for name, by_problem in costs.items():
            findings.add_mean(name, {key: fmean(each) for key, each in by_problem.items()}, COSTS[name])
