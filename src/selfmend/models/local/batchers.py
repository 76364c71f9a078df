"""Two ways to answer many requests at once."""

from collections import deque
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

from selfmend.models.local.cache import CachedPieces, Piece, SlotCache
from selfmend.models.local.generation import Generation, advance_all
from selfmend.models.local.packing import packed_logits

_PLAIN_BATCH = 16
_MOST_PATHS = 500_000  # about 50 MB


class ContinuousBatcher:
    """Requests leave and join at every token. A prefix in the cache is not computed again."""

    def __init__(self, model: Any, cache: SlotCache, tokens_per_pass: int) -> None:
        self.waiting: deque[Generation] = deque()
        self._model = model
        self._cache = cache
        self._tokens_per_pass = tokens_per_pass
        self._running: dict[int, Generation] = {}
        self._likeliest_after: dict[int, int] = {}

    def step(self) -> list[Generation]:
        """Run the model once, and return the requests that this finished."""
        for request in self.waiting:
            request.follow(self._likeliest_after)
        if retraced := [request for request in self.waiting if request.finished]:
            self.waiting = deque(request for request in self.waiting if not request.finished)
            return retraced
        self._reserve()
        self._admit()
        layout = CachedPieces(self._cache, self._pieces(), self._model.device)
        ends = accumulate(len(piece.tokens) for piece in layout.pieces)
        ready = {
            piece.slot: end - 1
            for piece, end in zip(layout.pieces, ends, strict=True)
            if piece.start + len(piece.tokens) == len(self._running[piece.slot].tokens)
        }
        logits = packed_logits(self._model, layout, list(ready.values()) or [0])
        for piece in layout.pieces:
            self._cache.record(piece.slot, piece.tokens)
        if len(self._likeliest_after) > _MOST_PATHS:
            self._likeliest_after.clear()
        self._likeliest_after |= advance_all([self._running[slot] for slot in ready], logits[: len(ready)])
        return [self._running.pop(slot) for slot in ready if self._running[slot].finished]

    def _reserve(self) -> None:
        self._cache.reserve(max(len(request.tokens) for request in (*self._running.values(), *self.waiting)))
        for slot in [slot for slot in self._running if slot >= self._cache.slots]:
            self.waiting.appendleft(self._running.pop(slot))

    def _admit(self) -> None:
        backlog = sum(len(request.tokens) - self._cache.held[slot] for slot, request in self._running.items())
        free = [slot for slot in range(self._cache.slots) if slot not in self._running]
        # Those that join later find the shared prefix of these in the cache.
        while self.waiting and free and backlog < self._tokens_per_pass:
            request = self.waiting.popleft()
            shared = self._cache.shared_lengths(request.tokens[:-1])
            source = shared.index(max(shared))
            # A follow-up takes over the slot of the request before it, and leaves the others theirs.
            slot = max(free, key=shared.__getitem__)
            self._cache.start(slot, slot if shared[slot] == shared[source] else source, shared[source])
            free.remove(slot)
            self._running[slot] = request
            backlog += len(request.tokens) - shared[source]

    def _pieces(self) -> list[Piece]:
        pieces = []
        room = 2 * self._tokens_per_pass  # a longer prompt is read over several steps
        for slot, request in self._running.items():
            start = self._cache.held[slot]
            pieces.append(Piece(slot, start, request.tokens[start : start + max(1, room)]))
            room -= len(pieces[-1].tokens)
        return pieces


class PlainBatcher:
    """Whole batches through `transformers.generate`, for architectures that cannot be packed."""

    def __init__(self, model: Any, end_token: int) -> None:
        self.waiting: deque[Generation] = deque()
        self._model = model
        self._end_token = end_token
        model.generation_config = GenerationConfig()  # the checkpoint's penalties would change the replies

    def step(self) -> list[Generation]:
        batch = [self.waiting.popleft() for _ in range(min(_PLAIN_BATCH, len(self.waiting)))]
        # A row runs on after it has finished, so each must have room for as long as the batch lasts.
        self.waiting.extendleft(request for request in reversed(batch) if request.limit != batch[0].limit)
        batch = [request for request in batch if request.limit == batch[0].limit]
        width = max(len(request.prompt) for request in batch)
        tokens = [[self._end_token] * (width - len(request.prompt)) + request.prompt for request in batch]
        mask = [[0] * (width - len(request.prompt)) + [1] * len(request.prompt) for request in batch]

        def force_own_choices(_: Tensor, logits: Tensor) -> Tensor:
            advance_all(batch, logits)
            chosen = [[self._end_token if request.finished else request.tokens[-1]] for request in batch]
            return torch.full_like(logits, -torch.inf).scatter(
                1, torch.tensor(chosen, device=logits.device), 0
            )

        self._model.generate(
            input_ids=torch.tensor(tokens, device=self._model.device),
            attention_mask=torch.tensor(mask, device=self._model.device),
            logits_processor=[force_own_choices],
            max_new_tokens=batch[0].limit,
            eos_token_id=self._end_token,
            pad_token_id=self._end_token,
        )
        return batch
