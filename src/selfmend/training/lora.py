"""Train a LoRA adapter on rendered examples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn.functional import cross_entropy

from selfmend.errors import SelfmendError
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware, release_memory
from selfmend.models.local.packing import WholeSequences, packed_logits, switch_to_packing
from selfmend.models.rendering import Example
from selfmend.training.fused import speed_up_training

_WARM_UP_SHARE = 0.05
_DECAY_SHARE = 0.5


@dataclass(frozen=True)
class Hyperparameters:
    rank: int
    learning_rate: float
    batch_size: int
    seed: int


class Trainer:
    def __init__(self, checkpoint: Checkpoint, hardware: Hardware, settings: Hyperparameters) -> None:
        self._checkpoint = checkpoint
        self._hardware = hardware
        self._settings = settings
        self.model = self._load()
        self.packed = bool(switch_to_packing(self.model.get_base_model(), speed_up_training))
        if not self.packed:
            del self.model
            self.model = self._load()

    def _load(self) -> Any:
        """Left in evaluation mode: without dropout, the seed and the examples decide the result."""
        base = self._checkpoint.load_base(self._hardware.device, self._hardware.dtype)
        if self._checkpoint.adapter:  # trained further, so that the result still loads on the base alone
            return self._checkpoint.apply_adapter(base, trainable=True).eval()
        torch.manual_seed(self._settings.seed)
        rank = self._settings.rank
        config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")
        return get_peft_model(base, config).eval()

    def fit(self, examples: Sequence[Example]) -> Iterator[tuple[int, float]]:
        """One pass in the given order. Yields the tokens and the loss of each step."""
        size = self._settings.batch_size
        batches = [examples[start : start + size] for start in range(0, len(examples), size)]
        parameters = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.95), weight_decay=0.0, fused=True)
        for step, batch in enumerate(batches):
            loss = self.accumulate_gradients(batch)
            if not math.isfinite(loss):
                raise SelfmendError(f"The loss became {loss} at step {step + 1}. Lower --learning-rate.")
            torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
            optimiser.param_groups[0]["lr"] = self._settings.learning_rate * _schedule(step, len(batches))
            optimiser.step()
            optimiser.zero_grad()
            yield sum(len(example.tokens) for example in batch), loss

    def accumulate_gradients(self, batch: Sequence[Example]) -> float:
        """Of the batch's mean loss per trained token, which is returned."""
        total_weight = sum(sum(example.weights[1:]) for example in batch)
        mean = 0.0
        for examples in self._passes(batch):
            loss = self._summed_loss(examples) / total_weight
            loss.backward()  # type: ignore[no-untyped-call]
            mean += loss.item()
        return mean

    def _passes(self, batch: Sequence[Example]) -> Iterator[list[Example]]:
        room = self._hardware.tokens_per_pass if self.packed else 0
        group: list[Example] = []
        for example in batch:
            if group and sum(len(member.tokens) for member in (*group, example)) > room:
                yield group
                group = []
            group.append(example)
        yield group

    def _summed_loss(self, examples: list[Example]) -> Tensor:
        layout = WholeSequences([example.tokens[:-1] for example in examples])
        trained = [
            (place, token, weight)
            for example, places in zip(examples, layout.places, strict=True)
            for place, token, weight in zip(places, example.tokens[1:], example.weights[1:], strict=True)
            if weight
        ]
        places, targets, weights = (list(column) for column in zip(*trained, strict=True))
        device = self._hardware.device
        if self.packed:
            logits = packed_logits(self.model.get_base_model(), layout, places)
        else:
            logits = self.model(torch.tensor([layout.tokens], device=device), use_cache=False).logits[
                0, places
            ]
        losses = cross_entropy(logits.float(), torch.tensor(targets, device=device), reduction="none")
        return losses @ torch.tensor(weights, dtype=torch.float32, device=device)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder, save_embedding_layers=False)
        self._checkpoint.pass_on_tokenizer(folder)
        (folder / "README.md").unlink(missing_ok=True)  # PEFT's model card, with every field blank

    def close(self) -> None:
        del self.model
        release_memory()


def _schedule(step: int, steps: int) -> float:
    return min(1.0, (step + 1) / (_WARM_UP_SHARE * steps), (steps - step) / (_DECAY_SHARE * steps))
