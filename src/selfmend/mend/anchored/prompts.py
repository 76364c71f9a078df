"""The arm `prompt`: a sentence added to the system prompt, which is what a user would try first."""

from dataclasses import dataclass, replace

from selfmend.chat import Message, Reply, Request
from selfmend.models.protocol import Model


@dataclass(frozen=True)
class Wrapper:
    """A model that hands everything on to another."""

    model: Model

    @property
    def identity(self) -> str:
        return self.model.identity

    @property
    def concurrency(self) -> int:
        return self.model.concurrency

    @property
    def notes(self) -> list[str]:
        return self.model.notes

    async def why_no_prefill(self) -> str | None:
        return await self.model.why_no_prefill()

    async def generate(self, request: Request) -> Reply:
        return await self.model.generate(request)

    async def score(self, request: Request, continuation: str) -> float:
        return await self.model.score(request, continuation)

    async def close(self) -> None:
        """Leave the model open: it is shared with the other arms."""


@dataclass(frozen=True)
class Prompted(Wrapper):
    """A model that is sent `addition` at the end of every system prompt."""

    addition: str

    async def generate(self, request: Request) -> Reply:
        return await self.model.generate(self._with_addition(request))

    async def score(self, request: Request, continuation: str) -> float:
        return await self.model.score(self._with_addition(request), continuation)

    def _with_addition(self, request: Request) -> Request:
        opening, *rest = request.messages
        if opening.role != "system":
            return replace(request, messages=(Message("system", self.addition), *request.messages))
        system = Message("system", f"{opening.content}\n\n{self.addition}")
        return replace(request, messages=(system, *rest))
