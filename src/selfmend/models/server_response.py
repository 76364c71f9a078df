"""Tell a reply from a failure that came with HTTP 200."""

import json
from dataclasses import dataclass

from selfmend.chat import ToolCall
from selfmend.errors import UnanswerableError
from selfmend.models.protocol import added_up
from selfmend.models.server_http import Json, TransientError

NULLS_TO_BELIEVE = 5
_GAVE_UP = ("error", "abort", "aborted", "insufficient_system_resource")  # the last two are DeepSeek's
_CUT_OFF = ("length", "model_length")  # Mistral's, for a full context


@dataclass(frozen=True)
class Completion:
    """A response as the server gave it, with any echo and think block still in the text."""

    text: str
    reasoning: str = ""
    truncated: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    logprobs: object = None
    null: bool = False
    tool_calls: tuple[ToolCall, ...] = ()


class Reader:
    """Reads the attempts at one request."""

    def __init__(self, *, prefilled: bool) -> None:
        self._prefilled = prefilled
        self._nulls = 0

    def __call__(self, payload: Json) -> Completion:
        match payload:
            case {"choices": [dict(choice), *_]}:
                pass
            case _:
                raise TransientError("answered with no choices")
        message = _mapping(choice.get("message"))
        usage = _mapping(payload.get("usage"))
        finish = choice.get("finish_reason")
        if finish in _GAVE_UP:
            raise TransientError("gave up in the middle of a reply")
        if str(finish).startswith("content_filter"):  # Gemini adds a reason
            raise UnanswerableError("The server's content filter cut a reply.")
        text = _text(message.get("content", choice.get("text")))
        if text is None:
            text = _text(message.get("refusal"))
        reasoning = _text(message.get("reasoning_content")) or _text(message.get("reasoning")) or ""
        written = _count(usage.get("completion_tokens"))
        calls = _tool_calls(message.get("tool_calls"))
        null = text is None and not reasoning and not calls and finish not in _CUT_OFF
        if null:
            # A model that ends its turn at once, as it does after an error that it overlooks, gets null from
            # some servers. So does a lost reply. Only the first repeats.
            plausible = finish == "stop" and (self._prefilled or bool(written))
            self._nulls += plausible
            if self._nulls < NULLS_TO_BELIEVE:
                raise TransientError("answered with null content", wait=0 if plausible else None)
        read = _count(usage.get("prompt_tokens")) or None
        return Completion(
            text or "", reasoning, finish in _CUT_OFF, read, written, choice.get("logprobs"), null, calls
        )


def continuation_logprob(completion: Completion, prompt: str, continuation: str) -> float | None:
    """The sum over the echoed tokens that overlap `continuation`, or None if the echo does not hold them."""
    logprobs = _mapping(completion.logprobs)
    tokens, values = logprobs.get("tokens") or [], logprobs.get("token_logprobs") or []
    _, found, generated = completion.text.partition(prompt + continuation)
    if not found or len(tokens) != len(values):
        return None
    # Counted from the end, because servers differ on whether a BOS that they added takes up characters.
    joined = "".join(tokens)
    end = len(joined) - len(generated)
    if not joined[:end].endswith(continuation):
        return None
    total, position = 0.0, 0
    for token, value in zip(tokens, values, strict=True):
        # A token that holds part of a character is empty, and belongs to the character that follows.
        if position < end and position + max(len(token), 1) > end - len(continuation):
            if value is None:
                return None
            total += value
        position += len(token)
    return total


def first_token_logprobs(completion: Completion) -> dict[str, float]:
    """Tokens that read the same are added up."""
    match completion.logprobs:
        case {"content": [{"top_logprobs": list(ranked)}, *_]}:
            pass
        case _:
            return {}
    return added_up(
        (entry["token"], entry["logprob"])
        for entry in map(_mapping, ranked)
        if isinstance(entry.get("token"), str) and isinstance(entry.get("logprob"), int | float)
    )


def _tool_calls(listed: object) -> tuple[ToolCall, ...]:
    calls = []
    for number, call in enumerate(map(_mapping, listed if isinstance(listed, list) else ())):
        function = _mapping(call.get("function"))
        arguments = function.get("arguments") or "{}"
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        calls.append(ToolCall(str(call.get("id") or f"call{number}"), str(function.get("name")), written))
    return tuple(calls)


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and value >= 0 else None


def _text(content: object) -> str | None:
    if isinstance(content, list):
        return "".join(
            part.get("text") or "" for part in map(_mapping, content) if part.get("type") == "text"
        )
    return content if isinstance(content, str) else None
