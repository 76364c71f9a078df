"""What a real tool's exception says about trying again."""

from typing import Any

from selfmend.agents.calls import ErrorKind, ToolError
from selfmend.retry_after import retry_after

# 500, 502 and 504 may come after the work was done, so they are as doubtful as a time-out.
_BY_STATUS: dict[Any, ErrorKind] = {
    408: "timeout",
    410: "gone",
    429: "rate_limited",
    500: "timeout",
    502: "timeout",
    503: "unavailable",
    504: "timeout",
}
# requests, httpx and openai each have classes of their own, which are no TimeoutError or ConnectionError.
# The last two are what httpx and requests raise when a server hangs up.
_DOUBTFUL_NAMES = ("Timeout", "ConnectionError", "NetworkError", "RemoteProtocolError", "ChunkedEncoding")


def as_tool_error(error: Exception) -> ToolError:
    response = getattr(error, "response", error)
    status = getattr(response, "status_code", None) or getattr(error, "status", None)
    kind: ErrorKind = "rejected"
    if isinstance(status, int):
        kind = _BY_STATUS.get(status, kind)
    elif isinstance(error, ConnectionRefusedError):
        kind = "unavailable"
    elif any(name in base.__name__ for base in type(error).__mro__ for name in _DOUBTFUL_NAMES):
        kind = "timeout"
    headers = getattr(response, "headers", {})
    wait = retry_after(headers) if hasattr(headers, "items") else None
    return ToolError(str(error) or type(error).__name__, kind, retry_after=wait or 0)
