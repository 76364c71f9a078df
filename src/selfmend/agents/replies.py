"""A model's replies. Policies ask the same until they first differ, and share those replies."""

import asyncio
from contextlib import nullcontext

from selfmend.audit.cost import Purse
from selfmend.chat import Reply, Request
from selfmend.models.protocol import Model
from selfmend.runs.folder import RunFolder
from selfmend.runs.sample import Sample


class SharedReplies:
    def __init__(self, run: RunFolder, model: Model, purse: Purse | None) -> None:
        self._run = run
        self._model = model
        self._purse = purse
        self._replies = {sample.request: sample.reply for sample in run.samples.entries}
        self._asking: dict[Request, asyncio.Lock] = {}
        if purse:
            for exchange in self._replies.items():
                purse.pay(*exchange)

    async def reply(self, task: str, request: Request) -> Reply:
        async with self._asking.setdefault(request, asyncio.Lock()):
            if request not in self._replies:
                async with self._purse.reserve(request) if self._purse else nullcontext():
                    reply = self._replies[request] = await self._model.generate(request)
                    if self._purse:
                        self._purse.pay(request, reply)
                self._run.samples.append(Sample("", "faults", task, str(len(self._replies)), request, reply))
        return self._replies[request]
