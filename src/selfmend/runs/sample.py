"""One stored exchange: a line of samples.jsonl."""

from dataclasses import dataclass

from selfmend.chat import Reply, Request


@dataclass(frozen=True)
class Sample:
    arm: str  # which of the run's models answered; empty if there is only one
    probe: str
    problem: str
    label: str  # names the request among those of this probe and problem
    request: Request
    reply: Reply
