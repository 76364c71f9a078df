"""Train one adapter of a run."""

import asyncio
import shutil
from collections.abc import Sequence

from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.rendering import Example
from selfmend.progress import track
from selfmend.runs.adapter import TrainingLog
from selfmend.runs.folder import RunFolder
from selfmend.training.lora import Hyperparameters, Trainer
from selfmend.workflows.mend_report import ADAPTERS
from selfmend.workflows.settings import MendSettings

# Wider models want smaller steps: this gives 1e-3 at 135M parameters and 1.4e-4 at 8B.
_LEARNING_RATE_TIMES_WIDTH = 0.576


async def train_arm(
    run: RunFolder,
    arm: str,
    examples: Sequence[Example],
    settings: MendSettings,
    checkpoint: Checkpoint,
    hardware: Hardware,
) -> None:
    learning_rate = settings.learning_rate or _LEARNING_RATE_TIMES_WIDTH / checkpoint.width
    trainer = Trainer(
        checkpoint,
        hardware,
        Hyperparameters(settings.rank, learning_rate, settings.batch_size, settings.seed),
    )
    if checkpoint.adapter:
        run.note("The model is an adapter, which was trained further at its own rank.")
    if not trainer.packed:
        run.note("This architecture cannot be packed, so it was trained on one example at a time.")
    tokens = sum(len(example.tokens) for example in examples)
    losses: list[tuple[int, float]] = []
    with track(f"Training {arm}", tokens) as advance:
        for step_tokens, loss in trainer.fit(examples):
            losses.append((step_tokens + (losses[-1][0] if losses else 0), loss))
            advance(step_tokens)
            await asyncio.sleep(0)  # Ctrl-C takes effect here
    # The folder gets its name last, so one that exists is whole.
    partial = run.path / f"{ADAPTERS[arm]}.partial"
    shutil.rmtree(partial, ignore_errors=True)
    trainer.save(partial)
    trainer.close()
    recipe = settings.recipe if arm == "mended" else "plain"
    TrainingLog(recipe, len(examples), tokens, learning_rate, str(hardware), losses).save(partial)
    partial.rename(run.path / ADAPTERS[arm])
