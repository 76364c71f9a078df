"""Train one adapter of a run, from where an earlier command stopped."""

import asyncio
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path

import torch

from selfmend.errors import SelfmendError
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.rendering import Example
from selfmend.progress import track
from selfmend.runs.adapter import TrainingLog
from selfmend.training import team
from selfmend.training.lora import Hyperparameters, Trainer
from selfmend.training.memory import GIB, Load, Shape, require_room
from selfmend.workflows.settings import MendSettings
from selfmend.workflows.train_report import TrainSettings

# Wider models want smaller steps: this gives 1e-3 at 135M parameters and 1.4e-4 at 8B.
_LEARNING_RATE_TIMES_WIDTH = 0.576
_SECONDS_BETWEEN_STATES = 60


async def train_adapter(
    folder: Path,
    recipe: str,
    examples: Sequence[Example],
    settings: MendSettings | TrainSettings,
    checkpoint: Checkpoint,
    hardware: Hardware,
    note: Callable[[str], None],
) -> None:
    """Every process of a team calls this, and the first alone writes."""
    lengths = sorted((len(example.tokens) for example in examples), reverse=True)
    load = Load(
        Shape.of(checkpoint.outline()),
        settings.rank,
        lengths[0],
        sum(lengths[: settings.batch_size]),
        team.size(),
    )
    needed = require_room(load, hardware, hardware.free_bytes())
    leads = team.rank() == 0
    if leads:
        print(f"Training needs about {needed / GIB:.1f} GiB ({hardware}).", file=sys.stderr)
    rate = settings.learning_rate or _LEARNING_RATE_TIMES_WIDTH / checkpoint.width
    trainer = Trainer(
        checkpoint, hardware, Hyperparameters(settings.rank, rate, settings.batch_size, settings.seed)
    )
    state = folder.with_name(f"{folder.name}.state.safetensors")
    if state.exists():
        trainer.load_state(state)
    team.wait_for_all()
    if not leads:
        for _ in trainer.fit(examples):
            await asyncio.sleep(0)
        return
    with track(
        f"Training {folder.name}", sum(lengths) - sum(tokens for tokens, _ in trainer.steps)
    ) as advance:
        await _fit(trainer, examples, state, advance)
    if checkpoint.adapter:
        note("The model is an adapter, which was trained further at its own rank.")
    if not trainer.packed:
        note("This architecture cannot be packed, so it was trained on one example at a time.")
    # The folder gets its name last, so one that exists is whole.
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    trainer.save(partial)
    trainer.close()
    seen = accumulate(tokens for tokens, _ in trainer.steps)
    losses = [(tokens, loss) for tokens, (_, loss) in zip(seen, trainer.steps, strict=True)]
    where = f"{hardware}, {team.size()} processes" if team.size() > 1 else str(hardware)
    TrainingLog(recipe, len(examples), sum(lengths), rate, where, losses).save(partial)
    partial.rename(folder)
    state.unlink(missing_ok=True)


async def _fit(
    trainer: Trainer, examples: Sequence[Example], state: Path, advance: Callable[[int], None]
) -> None:
    saved_at = time.monotonic()
    try:
        for tokens, _ in trainer.fit(examples):
            advance(tokens)
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_STATES:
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
