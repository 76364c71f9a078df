"""Train one adapter of a run, from where an earlier command stopped."""

import asyncio
import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from pathlib import Path
from typing import Protocol

import torch

from selfmend.errors import SelfmendError
from selfmend.files.writing import needing_room
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.rendering import Example
from selfmend.progress import track
from selfmend.runs.adapter import TrainingLog
from selfmend.training import distributed
from selfmend.training.lora import Hyperparameters, Stage, Trainer
from selfmend.training.loss import Lesson
from selfmend.training.memory import GIB, Load, Shape, require_room

# Wider models want smaller steps: with AdamW this gives 1e-3 at 135M parameters and 1.4e-4 at 8B.
_LEARNING_RATE_TIMES_WIDTH = {"adamw": 0.576, "muon": 1.152}
_FULL_RATE_SHARE = 0.1  # of an adapter's learning rate
_SECONDS_BETWEEN_STATES = 60
_FULL_STATE_FACTOR = 10  # the state of a whole model is slow to write
_EARLIER_CHECKPOINT = 0.75  # of the steps
_OTHER_SCALES = (0.8,)


class TrainingOptions(Protocol):
    """The settings of a command that training reads."""

    @property
    def rank(self) -> int: ...
    @property
    def full(self) -> bool: ...
    @property
    def learning_rate(self) -> float | None: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def optimiser(self) -> str: ...
    @property
    def training_seed(self) -> int: ...


@dataclass
class Training:
    """Trains an adapter in stages. The model is loaded for each, so that it can be sampled in between."""

    folder: Path
    recipe: str
    settings: TrainingOptions
    checkpoint: Checkpoint
    hardware: Hardware
    note: Callable[[str], None]
    top_share: float = 1.0  # of the blocks that get an adapter
    whitens: bool = True  # whether an anchor also damps each step
    examples: int = field(default=0, init=False)
    tokens: int = field(default=0, init=False)
    _steps: int = field(default=0, init=False)
    _share: float = field(default=0.0, init=False)
    _fault: str = field(default="", init=False)

    @property
    def state(self) -> Path:
        return _state_of(self.folder)

    @property
    def so_far(self) -> Path:
        """Name the adapter of the latest stage. It gets its final name only when it is whole."""
        return self.folder.with_name(f"{self.folder.name}.partial")

    async def stage(
        self,
        examples: Sequence[Example | Lesson],
        until: float = 1.0,
        choose_by: Callable[[Trainer], float] | None = None,
        fault_of: Callable[[Trainer], str] = lambda _: "",
    ) -> bool:
        """Train up to a share of the whole. Returns False where an earlier command had got further.

        With `choose_by`, the checkpoint and the scale that it scores highest are kept, among those in which
        `fault_of` finds nothing. Every process calls this, and the first alone writes.
        """
        stage = Stage(self._share, until, self._steps)
        self._share = until
        self._steps += math.ceil(len(examples) / self.settings.batch_size)
        self.examples += len(examples)
        lessons = [Lesson.of(example) for example in examples]
        self.tokens += sum(lesson.size for lesson in lessons)
        trainer = self._trainer(lessons, announce=not stage.start)
        distributed.wait_for_all()
        if distributed.rank():
            for _ in trainer.fit(examples, stage):
                await asyncio.sleep(0)
            return True
        if is_due := len(trainer.steps) <= self._steps:
            left = self.tokens - sum(tokens for tokens, _ in trainer.steps)
            part = f", to {until:.0%}" if stage.start or until < 1 else ""
            with track(f"Training {self.folder.name}{part}", left) as advance:
                steps = trainer.fit(examples, stage)
                if choose_by and not self._earlier.exists():
                    early = round(_EARLIER_CHECKPOINT * self._steps) - len(trainer.steps)
                    await _fit(trainer, islice(steps, max(0, early)), self.state, advance)
                    trainer.save_state(self._earlier)
                await _fit(trainer, steps, self.state, advance)
            if choose_by:
                trainer.save_state(self.state)
                await self._choose(trainer, choose_by, fault_of)
            shutil.rmtree(self.so_far, ignore_errors=True)
            with needing_room(self.so_far):
                trainer.save(self.so_far)
            if until < 1:
                trainer.save_state(self.state)
        trainer.close()
        if until == 1:
            self._finish(trainer)
        return is_due

    async def _choose(
        self, trainer: Trainer, score: Callable[[Trainer], float], fault_of: Callable[[Trainer], str]
    ) -> None:
        """Take the better of two checkpoints, and then its best scale."""
        steps, checkpoints = trainer.steps, {1.0: trainer.weights()}
        trainer.load_state(self._earlier)
        trainer.steps, checkpoints[_EARLIER_CHECKPOINT] = steps, trainer.weights()
        scores: dict[tuple[float, float], tuple[bool, float]] = {}
        faults: dict[tuple[float, float], str] = {}
        with track("Choosing the checkpoint and scale", len(checkpoints) + len(_OTHER_SCALES)) as advance:

            async def try_out(share: float, scale: float) -> None:
                trainer.set_weights(checkpoints[share], scale)
                faults[share, scale] = fault_of(trainer)
                scores[share, scale] = not faults[share, scale], score(trainer)
                advance(1)
                await asyncio.sleep(0)

            for share in checkpoints:
                await try_out(share, 1.0)
            share, _ = max(scores, key=scores.__getitem__)
            for scale in _OTHER_SCALES:
                await try_out(share, scale)
        share, scale = max(scores, key=scores.__getitem__)
        trainer.set_weights(checkpoints[share], scale)
        self._fault = faults[share, scale]
        self.note(
            f"For {self.folder.name}, the development split chose the checkpoint at {share:.0%} of training "
            f"and a scale of {scale:g}, which is part of the saved weights."
        )

    @property
    def _earlier(self) -> Path:
        return _state_of(self.folder, "earlier")

    @property
    def _learning_rate(self) -> float:
        usual = _LEARNING_RATE_TIMES_WIDTH[self.settings.optimiser] / self.checkpoint.width
        return self.settings.learning_rate or usual * (_FULL_RATE_SHARE if self.settings.full else 1)

    def _trainer(self, lessons: Sequence[Lesson], announce: bool) -> Trainer:
        settings, hardware = self.settings, self.hardware
        lengths = sorted((lesson.size for lesson in lessons), reverse=True) or [0]
        shape = Shape.of(self.checkpoint.outline())
        load = Load(
            shape,
            settings.rank,
            lengths[0],
            sum(lengths[: settings.batch_size]),
            distributed.size(),
            settings.full,
        )
        needed = require_room(load, hardware, hardware.free_bytes())
        if announce and not distributed.rank():
            print(f"Training needs about {needed / GIB:.1f} GiB ({hardware}).", file=sys.stderr)
        chosen = Hyperparameters(
            settings.rank,
            self._learning_rate,
            settings.batch_size,
            settings.training_seed,
            settings.optimiser,
            self.top_share,
            settings.full,
        )
        trainer = Trainer(self.checkpoint, hardware, chosen)
        if anchored := [*{id(each): each for lesson in lessons for each in lesson.anchored}.values()]:
            with track(
                "Running the blocks below the adapter", sum(len(each.examples) for each in lessons)
            ) as advance:
                for count in trainer.read_lower_blocks(lessons):
                    advance(count)
            with track("Reading the starting model, for the anchor", len(anchored)) as advance:
                for count in trainer.record_references(anchored, whitens=self.whitens):
                    advance(count)
        if self.state.exists():
            trainer.load_state(self.state)
        return trainer

    def _finish(self, trainer: Trainer) -> None:
        if self.checkpoint.adapter and not self.settings.full:
            self.note("The model is an adapter, which was trained further at its own rank.")
        if not trainer.packed:
            self.note("This architecture cannot be packed, so it was trained on one example at a time.")
        seen = accumulate(tokens for tokens, _ in trainer.steps)
        losses = [(tokens, loss) for tokens, (_, loss) in zip(seen, trainer.steps, strict=True)]
        where = (
            f"{self.hardware}, {distributed.size()} processes"
            if distributed.size() > 1
            else str(self.hardware)
        )
        log = TrainingLog(
            self.recipe, self.examples, self.tokens, self._learning_rate, where, losses, fault=self._fault
        )
        log.save(self.so_far)
        self.so_far.rename(self.folder)
        is_trained(self.folder)


def is_trained(folder: Path) -> bool:
    """Say whether an adapter is finished, and if so clear away the states of its training."""
    for kind in ("state", "earlier") if folder.exists() else ():
        _state_of(folder, kind).unlink(missing_ok=True)
    return folder.exists()


def _state_of(folder: Path, kind: str = "state") -> Path:
    return folder.with_name(f"{folder.name}.{kind}.safetensors")


async def train_adapter(
    folder: Path,
    recipe: str,
    examples: Sequence[Example],
    settings: TrainingOptions,
    checkpoint: Checkpoint,
    hardware: Hardware,
    note: Callable[[str], None],
) -> None:
    await Training(folder, recipe, settings, checkpoint, hardware, note).stage(examples)


async def _fit(
    trainer: Trainer, steps: Iterator[tuple[int, float]], state: Path, advance: Callable[[int], None]
) -> None:
    saved_at = time.monotonic()
    pause = _SECONDS_BETWEEN_STATES * (_FULL_STATE_FACTOR if trainer.is_full else 1)
    try:
        for tokens, _ in steps:
            advance(tokens)
            if time.monotonic() - saved_at > pause:
                trainer.save_state(state)
                saved_at = time.monotonic()
            await asyncio.sleep(0)  # Ctrl-C takes effect here, between two steps
    except asyncio.CancelledError:
        trainer.save_state(state)
        raise
    except torch.OutOfMemoryError:
        raise SelfmendError(
            "The device ran out of memory. Repeat the command with --gradient-checkpointing or fewer "
            "--micro-batch-tokens, and it resumes."
        ) from None
