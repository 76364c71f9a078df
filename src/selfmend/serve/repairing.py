"""Apply a policy. It needs whole replies, so a stream starts only when it has chosen."""

from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from selfmend.chat import Reply, Request
from selfmend.repair.catalogue import Policy
from selfmend.serve.translation import MOST_CHOICES, choice_of, reply_in
from selfmend.serve.wire import Json, all_of, chunks_of, refuse, usage_of, without


class Source(Protocol):
    def request(self, body: Json) -> Request:
        """What a policy sees of a client's body."""

    async def answer(self, body: Json, original: Request, request: Request) -> Json:
        """Complete `body`, changed as the policy has changed `original` into `request`."""

    async def close(self) -> None: ...


class Repairing:
    def __init__(self, source: Source, policy: Policy) -> None:
        self._source = source
        self._policy = policy

    async def complete(self, body: Json) -> Json:
        count = 1 if body.get("n") is None else body["n"]
        if not (isinstance(count, int) and 1 <= count <= MOST_CHOICES):
            refuse("n", f"must be from 1 to {MOST_CHOICES}.")
        one = without(body, "n", "stream", "stream_options")
        seeded = isinstance(one.get("seed"), int)
        completions = await all_of(
            self._apply(one | {"seed": one["seed"] + index} if seeded else one) for index in range(count)
        )
        choices = [each["choices"][0] | {"index": index} for index, each in enumerate(completions)]
        usage = _summed([each.get("usage") for each in completions])
        return completions[0] | {"choices": choices, "usage": usage or None}

    async def stream(self, body: Json) -> AsyncGenerator[Json, None]:
        for chunk in chunks_of(await self.complete(body), body):
            yield chunk

    async def close(self) -> None:
        await self._source.close()

    async def _apply(self, body: Json) -> Json:
        original = self._source.request(body)
        first = await self._source.answer(body, original, original)
        if _is_no_answer(first["choices"][0]):
            return first
        completions = [first]
        unused = [first]

        async def generate(request: Request) -> Reply:
            if request is original and unused:
                return reply_in(unused.pop())
            completions.append(completion := await self._source.answer(body, original, request))
            return reply_in(completion)

        outcome = await self._policy.apply(original, generate)
        # A reply that the model wrote whole keeps every field that it came with.
        pieced = first | {"choices": [choice_of(outcome.reply)]}
        chosen = next((each for each in completions if reply_in(each) == outcome.reply), pieced)
        if not first.get("usage"):
            return without(chosen, "usage")
        encoder_tokens = outcome.prompt_tokens - sum(reply.prompt_tokens for _, reply in outcome.exchanges)
        spent = [*(each.get("usage") for each in completions), usage_of(encoder_tokens, 0)]
        return chosen | {"usage": _summed(spent)}


def _is_no_answer(choice: Json) -> bool:
    """A call or a refusal is the client's to act on."""
    others = ("tool_calls", "function_call", "refusal", "audio")
    return any(map(choice["message"].get, others)) or choice.get("finish_reason") == "content_filter"


def _summed(usages: Sequence[object]) -> Json:
    """Details such as cached tokens and cost are added up too."""
    total: Json = {}
    for usage in usages:
        for name, value in usage.items() if isinstance(usage, dict) else ():
            before = total.get(name)
            if isinstance(value, dict):
                total[name] = _summed([before, value])
            elif {type(value), type(before)} <= {int, float}:
                total[name] += value
            elif before is None:
                total[name] = value
    return total
