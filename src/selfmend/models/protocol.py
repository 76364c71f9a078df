"""What selfmend needs from a model."""

from typing import Protocol

from selfmend.chat import Reply, Request


class Model(Protocol):
    @property
    def identity(self) -> str:
        """Changes whenever the replies could: with the weights, the adapter, the template or the server."""

    @property
    def concurrency(self) -> int:
        """How many requests are worth having in flight."""

    @property
    def notes(self) -> list[str]:
        """What a report should say about how this model was run."""

    async def why_no_prefill(self) -> str | None:
        """None if the model continues an open assistant turn; otherwise the reason and the fix."""

    async def generate(self, request: Request) -> Reply:
        """Raises SelfmendError on failure, so that a failure is never taken for a reply."""

    async def score(self, request: Request, continuation: str) -> float:
        """The log-probability of `continuation` after the request's messages and prefill."""

    async def close(self) -> None:
        """Free connections and memory."""
