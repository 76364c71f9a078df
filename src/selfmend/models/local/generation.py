"""One request while it is being answered."""

import random
from collections.abc import Mapping, Sequence
from functools import reduce

import torch
from torch import Tensor

from selfmend.chat import Request
from selfmend.errors import SelfmendError
from selfmend.models.rendering import Renderer


class Generation:
    def __init__(self, request: Request, prompt: list[int], room: int, renderer: Renderer) -> None:
        self.prompt = prompt
        self.tokens = list(prompt)
        self.limit = min(request.max_tokens, room)
        self.finished = False
        self.truncated = False
        self.path = reduce(_extended, prompt, 0)  # a hash of the tokens
        self._request = request
        self._renderer = renderer
        self._rng = random.Random(
            request.seed
        )  # its own, so that no neighbour in a batch can change the reply

    @property
    def new_tokens(self) -> list[int]:
        return self.tokens[len(self.prompt) :]

    @property
    def text(self) -> str:
        tokens = [token for token in self.new_tokens if token not in self._renderer.end_tokens]
        text = self._renderer.decode(self.prompt, tokens)
        return text[: min((text.index(stop) for stop in self._request.stop if stop in text), default=None)]

    def advance(self, logits: Tensor, likeliest: int) -> None:
        self._append(self._sample(logits) if self._request.temperature else likeliest)

    def follow(self, likeliest_after: Mapping[int, int]) -> None:
        """A greedy reply needs no model for as long as it retraces a path that another request has taken."""
        while not (self._request.temperature or self.finished) and self.path in likeliest_after:
            self._append(likeliest_after[self.path])

    def _append(self, token: int) -> None:
        self.tokens.append(token)
        self.path = _extended(self.path, token)
        ended = self.tokens[-1] in self._renderer.end_tokens or self._reached_a_stop()
        self.truncated = not ended and len(self.tokens) - len(self.prompt) >= self.limit
        self.finished = ended or self.truncated

    def _sample(self, logits: Tensor) -> int:
        cumulative = torch.softmax(logits.float() / self._request.temperature, dim=0).cpu().double().cumsum(0)
        return int(torch.searchsorted(cumulative, self._rng.random() * cumulative[-1], right=True))

    def _reached_a_stop(self) -> bool:
        text = self._renderer.decode(self.prompt, self.new_tokens) if self._request.stop else ""
        return any(stop in text for stop in self._request.stop)


def _extended(path: int, token: int) -> int:
    return hash((path, token))


def advance_all(generations: Sequence[Generation], logits: Tensor) -> dict[int, int]:
    """Add a token to each. Returns the likeliest token by the path that it would have followed."""
    highest, likeliest = logits.max(dim=-1)
    if not highest.isfinite().all():
        raise SelfmendError("The model's output is not finite. Check its weights, or try --dtype float32.")
    likeliest_after = {}
    for generation, row, token in zip(generations, logits, likeliest.tolist(), strict=True):
        if not generation.finished:
            likeliest_after[generation.path] = token
            generation.advance(row, token)
    return likeliest_after
