"""Faults, and the record of the calls that met them. Their fields are a stored format."""

from dataclasses import dataclass
from typing import Literal, get_args

FaultKind = Literal[
    "timeout_before", "timeout_after", "rate_limit", "outage", "permanent", "malformed", "stale"
]
KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
ANY_CALL = 0


@dataclass(frozen=True)
class Fault:
    tool: str
    kind: FaultKind
    call: int = 1  # the agent's nth distinct call of the tool, however often anyone repeats it
    seconds: float = 10  # how long a time-out takes, or a rate limit, an outage or a stale read lasts
    times: int = 1  # how many attempts a time-out or a malformed result spoils


@dataclass(frozen=True)
class Traits:
    """What a tool's documentation would say of it."""

    repeatable: bool = False
    takes_key: bool = False
    lookup: str = ""
    fallback: str = ""
    has_past: bool = False  # a stale result exists even for its first call


@dataclass(frozen=True)
class Attempt:
    """One try at a tool, whether the agent or its policy made it."""

    tool: str
    arguments: str  # JSON, without the idempotency key
    call: int  # 0 if the agent never made this call itself
    start: float
    end: float
    error: str = ""
    fault: int | None = None  # its place in the plan
    skipped: float = 0  # how far the clock had run ahead of real time


@dataclass(frozen=True)
class Exchange:
    """One call of the agent's, and what came back through the policy."""

    tool: str
    arguments: str
    call: int
    traits: Traits
    result: str
    error: str
    end: float
