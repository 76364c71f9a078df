"""A model that answers from a function, for tests."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from selfmend.chat import Reply, Request


@dataclass
class ScriptedModel:
    script: Callable[[Request], str | Reply]
    identity: str = "scripted"
    concurrency: int = 8
    notes: list[str] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)

    async def why_no_prefill(self) -> str | None:
        return None

    async def generate(self, request: Request) -> Reply:
        await asyncio.sleep(0)
        self.requests.append(request)
        reply = self.script(request)
        if isinstance(reply, Reply):
            return reply
        prompt = " ".join([*(message.content for message in request.messages), request.prefill])
        return Reply(reply, prompt_tokens=len(prompt.split()), completion_tokens=len(reply.split()))

    async def score(self, request: Request, continuation: str) -> float:
        return 0.0 if (await self.generate(request)).text.startswith(continuation) else -math.inf

    async def close(self) -> None:
        pass
