"""The Model protocol for a model in this process."""

import asyncio
from functools import cached_property
from typing import Any

import torch

from selfmend.chat import Reply, Request, split_reasoning
from selfmend.errors import UnanswerableError
from selfmend.models.local.batchers import ContinuousBatcher, PlainBatcher
from selfmend.models.local.cache import MOST_SLOTS, SlotCache
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.generation import Generation
from selfmend.models.local.hardware import Hardware, release_memory
from selfmend.models.local.linear import speed_up_inference
from selfmend.models.local.packing import WholeSequences, packed_logits, switch_to_packing

# A caller needs a few turns of the event loop to store a reply and send its next request.
_TURNS_BETWEEN_STEPS = 8


class LocalModel:
    """The weights are loaded for the first request, so a finished run never loads them."""

    concurrency = MOST_SLOTS

    def __init__(self, checkpoint: Checkpoint, hardware: Hardware, *, thinking: bool = False) -> None:
        self.identity = checkpoint.fingerprint
        self._checkpoint = checkpoint
        self._hardware = hardware
        self._renderer = checkpoint.load_renderer(thinking)
        self._notes: list[str] = []
        self._pending: dict[Generation, asyncio.Future[None]] = {}
        self._driver: asyncio.Task[None] | None = None

    @property
    def notes(self) -> list[str]:
        return self._renderer.notes + self._notes

    async def why_no_prefill(self) -> str | None:
        return None

    async def generate(self, request: Request) -> Reply:
        prompt = self._encode(self._renderer.prompt(request.messages, request.prefill))
        generation = Generation(
            request, prompt, self._checkpoint.context_length - len(prompt), self._renderer
        )
        self._loaded[1].waiting.append(generation)
        finished = self._pending[generation] = asyncio.get_running_loop().create_future()
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive())
        await finished
        opened = self._renderer.opens_reasoning(request.messages, request.prefill)
        reasoning, text = split_reasoning(generation.text, opened=opened)
        return Reply(text, generation.truncated, len(prompt), len(generation.new_tokens), reasoning)

    async def score(self, request: Request, continuation: str) -> float:
        prompt = self._renderer.prompt(request.messages, request.prefill)
        before, tokens = self._encode(prompt), self._encode(prompt + continuation)
        # A token that merges the prompt's end with the continuation belongs to the continuation.
        first = next(
            (n for n, pair in enumerate(zip(before, tokens, strict=False)) if pair[0] != pair[1]), len(before)
        )
        model, batcher = self._loaded
        with torch.inference_mode():
            if isinstance(batcher, PlainBatcher):
                logits = model(torch.tensor([tokens], device=model.device)).logits[0, first - 1 :]
            else:
                logits = packed_logits(model, WholeSequences([tokens]), range(first - 1, len(tokens)))
            return float(logits.float().log_softmax(-1)[range(len(tokens) - first), tokens[first:]].sum())

    async def close(self) -> None:
        if self._driver:
            self._driver.cancel()
            await asyncio.wait([self._driver])
        self._driver = None
        self._pending.clear()
        self.__dict__.pop("_loaded", None)
        release_memory()

    def _encode(self, text: str) -> list[int]:
        tokens = self._renderer.encode(text)
        if len(tokens) >= self._checkpoint.context_length:
            raise UnanswerableError(
                f"{len(tokens)} tokens are too long for the context of {self._checkpoint.context_length}"
            )
        return tokens

    @cached_property
    def _loaded(self) -> tuple[Any, ContinuousBatcher | PlainBatcher]:
        hardware = self._hardware
        model = self._checkpoint.load_merged(hardware.device, hardware.dtype)
        if bytes_per_token := switch_to_packing(model, speed_up_inference):
            release_memory()
            cache = SlotCache(hardware.cache_bytes() // bytes_per_token)
            return model, ContinuousBatcher(model, cache, hardware.tokens_per_pass)
        self._notes.append(
            f"{type(model).__name__} cannot be packed, so replies came from plain, slower batches."
        )
        del model
        model = self._checkpoint.load_merged(hardware.device, hardware.dtype)
        return model, PlainBatcher(model, min(self._renderer.end_tokens))

    async def _drive(self) -> None:
        try:
            while True:
                for _ in range(_TURNS_BETWEEN_STEPS):
                    await asyncio.sleep(0)
                if not self._pending:
                    return
                with torch.inference_mode():
                    finished = self._loaded[1].step()
                for future in map(self._pending.pop, finished):
                    if not future.cancelled():
                        future.set_result(None)
        except Exception as error:
            self.__dict__.pop("_loaded", None)  # its cache may be half written
            for future in self._pending.values():
                if not future.cancelled():
                    future.set_exception(error)
            self._pending.clear()
