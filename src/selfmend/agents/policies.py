"""The built-in recovery policies of a single call."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from selfmend.agents.calls import Call, Policy, ToolError

_RETRIES = 3
_WAITS = (1, 2, 4, 8, 16, 32, 64)
_LONGEST_WAIT = 300  # a service that asks for more is left to the agent


async def none(call: Call) -> Any:
    return await call.send()


async def retry(call: Call) -> Any:
    for _ in range(_RETRIES):
        try:
            return await call.send()
        except ToolError as error:
            if not error.transient:
                raise
    return await call.send()


async def backoff(call: Call) -> Any:
    for seconds in _WAITS:
        try:
            return await call.send()
        except ToolError as error:
            await _wait_or_raise(call, error, seconds)
    return await call.send()


async def fallback(call: Call) -> Any:
    try:
        return await call.send()
    except ToolError as error:
        if call.fallback is None or error.kind == "rejected":
            raise
    return await call.fallback.send()


async def keyed(call: Call) -> Any:
    return await _without_duplicates(call, use_key=True, use_lookup=False)


async def verify(call: Call) -> Any:
    return await _without_duplicates(call, use_key=False, use_lookup=True)


async def combined(call: Call) -> Any:
    return await _without_duplicates(call, use_key=True, use_lookup=True, use_fallback=True)


async def _without_duplicates(
    call: Call, *, use_key: bool, use_lookup: bool, use_fallback: bool = False
) -> Any:
    """Back off, but repeat a call that may have had its effect only where that is known to be safe."""
    lookup = call.lookup if use_lookup else None
    harmless = call.repeatable or (use_key and call.takes_key)
    doubt: ToolError | None = None  # the failure of an attempt that may have had its effect
    for seconds in (*_WAITS, None):
        try:
            return await call.send(keyed=use_key)
        except ToolError as error:
            failure = error
        if failure.maybe_done and not call.repeatable:
            doubt = failure
        if seconds is None or not _is_worth_waiting(failure) or (doubt and not harmless and not lookup):
            break
        await call.wait(max(seconds, failure.retry_after))
        if doubt and lookup and not harmless:
            if found := await _look_up(lookup, doubt):
                return found
            doubt = None
    if doubt and lookup:
        if found := await _look_up(lookup, doubt):
            return found
        doubt = None
    # Another service knows nothing of this one's keys, so it is tried only once there is no doubt.
    if use_fallback and call.fallback and not doubt and failure.kind != "rejected":
        return await _without_duplicates(call.fallback, use_key=use_key, use_lookup=use_lookup)
    raise doubt or failure


async def _look_up(lookup: Call, doubt: ToolError) -> Any:
    try:
        return await backoff(lookup)
    except ToolError:
        pass  # the agent must hear of its own call, whose outcome is still unknown
    raise doubt


async def _wait_or_raise(call: Call, error: ToolError, seconds: float) -> None:
    if not _is_worth_waiting(error):
        raise error
    await call.wait(max(seconds, error.retry_after))


def _is_worth_waiting(error: ToolError) -> bool:
    return error.transient and error.retry_after <= _LONGEST_WAIT


POLICIES: Mapping[str, Policy] = MappingProxyType(
    {policy.__name__: policy for policy in (none, retry, backoff, fallback, keyed, verify, combined)}
)
