"""A policy's requests to another server. Each is the client's own body, with only the policy's changes."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from selfmend.chat import Request
from selfmend.errors import SelfmendError, UnanswerableError
from selfmend.models.server import ServerModel
from selfmend.models.server_http import TOO_LONG, Connection
from selfmend.models.turns import turns
from selfmend.serve.relay import Relay
from selfmend.serve.translation import DEFAULT_MAX_TOKENS, Asked, choice_of
from selfmend.serve.wire import ApiError, Json, refuse, text_in, usage_of, without

_Value = TypeVar("_Value")
_SAMPLING = ("max_tokens", "max_completion_tokens", "temperature", "seed", "stop")
_client_body: ContextVar[Json | None] = ContextVar("client_body", default=None)


class Upstream:
    def __init__(self, relay: Relay, continuer: "Continuer") -> None:
        self._relay = relay
        self._continuer = continuer

    def request(self, body: Json) -> Request:
        """The text alone. Images, tools and the rest reach the server from the body."""
        messages = [
            {"role": "tool" if turn["role"] == "function" else turn["role"], "content": text_in(turn, "\n")}
            for turn in body["messages"]
        ]
        asked = Asked.read({name: body.get(name) for name in _SAMPLING} | {"messages": messages})
        return asked.request(self._relay.max_tokens or DEFAULT_MAX_TOKENS)

    async def answer(self, body: Json, original: Request, request: Request) -> Json:
        body = body | {"messages": _messages(body["messages"], original, request)}
        if request.prefill:
            return await self._continuer.complete(body, request)
        changes = {
            name: getattr(request, name)
            for name in ("temperature", "seed", "stop")
            if getattr(request, name) != getattr(original, name)
        }
        while True:
            try:
                return await self._relay.complete(body | changes)
            except ApiError as error:
                too_long = error.status in (400, 413, 422) and TOO_LONG.search(str(error.payload))
                if too_long and request is not original:  # the client's own request fitted
                    raise UnanswerableError(str(error)) from None
                # Reasoning models refuse a temperature, and some servers a seed. They sample anyway.
                refused = set(re.findall(r"temperature|seed", str(error))) & changes.keys()
                if error.status not in (400, 422) or not refused:
                    raise
                changes = without(changes, *refused)

    async def close(self) -> None:
        await self._relay.close()
        await self._continuer.close()


class Continuer(ServerModel):
    """Sends a prefill by the route that ServerModel has tested, with the client's other fields."""

    def __init__(
        self, name: str, base_url: str, concurrency: int, timeout: float, template: str | None
    ) -> None:
        super().__init__(name, base_url, concurrency=concurrency, template=template, timeout=timeout)
        self._connection = _WithClientFields(base_url, concurrency, timeout)

    async def complete(self, body: Json, request: Request) -> Json:
        for name in ("logprobs", "response_format"):
            if body.get(name) not in (None, False, {"type": "text"}):
                refuse(name, "cannot hold for a reply that this server's policy continues. Leave it out.")
        try:
            await self.why_no_prefill()  # the test's own requests must not get the client's fields
            token = _client_body.set(body)
            try:
                reply = await self.generate(request)
            finally:
                _client_body.reset(token)
        except (ApiError, UnanswerableError):
            raise
        except SelfmendError as error:
            raise ApiError(502, str(error)) from None
        return {
            "choices": [choice_of(reply)],
            "usage": usage_of(reply.prompt_tokens, reply.completion_tokens),
        }


class _WithClientFields(Connection):
    async def post(self, path: str, body: Json, read: Callable[[Json], _Value]) -> _Value:
        if client := _client_body.get():
            if "messages" in body:
                body = body | {"messages": [*client["messages"], body["messages"][-1]]}
            elif client.get("tools") or any(map(_is_more_than_text, client["messages"])):
                raise ApiError(400, "The upstream server continues only raw text: no tools, calls or images.")
            body = body | without(client, "model", "messages", "logprobs", *_SAMPLING)
        return await super().post(path, body, read)


def _messages(given: list[Json], original: Request, request: Request) -> list[Json]:
    """The client's messages as they came, and what the policy wrote after the last or added as turns."""
    *earlier, last = given
    count = len(given)
    if addition := request.messages[count - 1].content.removeprefix(original.messages[-1].content):
        content = last.get("content") or ""
        longer = (
            [*content, {"type": "text", "text": addition}]
            if isinstance(content, list)
            else content + addition
        )
        last = last | {"content": longer}
    return [*earlier, last, *turns(request.messages[count:])]


def _is_more_than_text(message: Json) -> bool:
    parts = message["content"] if isinstance(message.get("content"), list) else []
    return bool(message.get("tool_calls")) or any("text" not in part for part in parts)
