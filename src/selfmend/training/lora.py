"""Train a LoRA adapter, or every weight, on rendered examples."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch.utils.checkpoint import checkpoint as recomputed

from selfmend.errors import SelfmendError
from selfmend.models.local.blocks import blocks_of
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware, release_memory
from selfmend.models.local.packing import switch_to_packing
from selfmend.models.rendering import Example
from selfmend.runs.tensors import save_tensors, stored_tensors
from selfmend.training import distributed
from selfmend.training.fused import speed_up_training
from selfmend.training.loss import (
    Lesson,
    Reference,
    back_propagate,
    references_of,
    weighted_logits,
    weighted_tokens,
)
from selfmend.training.lower_blocks import LowerBlocks
from selfmend.training.memory import adapted_layers
from selfmend.training.muon import Muon
from selfmend.training.whitening import Whitening

_WARM_UP_SHARE = 0.05
_DECAY_SHARE = 0.5
_STATE_FORMAT = 1


@dataclass(frozen=True)
class Hyperparameters:
    rank: int
    learning_rate: float
    batch_size: int  # over all processes
    seed: int
    optimiser: str = "adamw"
    top_share: float = 1.0  # of the blocks, from the last down, that get an adapter
    full: bool = False  # every weight is trained, and there is no adapter


@dataclass(frozen=True)
class Stage:
    """A part of one training, whose examples may depend on the parts before it."""

    start: float  # as shares of the whole
    end: float
    steps_before: int


WHOLE = Stage(0.0, 1.0, 0)


class Trainer:
    def __init__(self, checkpoint: Checkpoint, hardware: Hardware, settings: Hyperparameters) -> None:
        self._checkpoint = checkpoint
        self._hardware = hardware
        self._settings = settings
        self.is_full = settings.full
        self.model = self._load()
        speed_up = partial(speed_up_training, int8_backward=hardware.int8_backward)
        self.packed = bool(switch_to_packing(self._base, speed_up))
        if not self.packed:
            del self.model
            self.model = self._load()
        if hardware.gradient_checkpointing:
            for block in blocks_of(self._base):
                block.forward = partial(recomputed, block.forward, use_reentrant=False)
        self._lower = self._lower_blocks()
        self._parameters = {name: p for name, p in self.model.named_parameters() if p.requires_grad}
        self._optimiser = (
            Muon(self._parameters.values())
            if settings.optimiser == "muon"
            else torch.optim.AdamW(self._parameters.values(), betas=(0.9, 0.95), weight_decay=0.0, fused=True)
        )
        self._whitening = Whitening(
            {
                layer: layer.lora_A["default"].weight
                for layer in self.model.modules()
                if "default" in getattr(layer, "lora_A", ())
            }
        )
        self._references: dict[int, Reference] = {}  # by the identity of an anchored example
        self.steps: list[tuple[int, float]] = []  # the tokens and the loss of each that was taken

    @property
    def _base(self) -> Any:
        return self.model if self.is_full else self.model.get_base_model()

    def _load(self) -> Any:
        """Left in evaluation mode: without dropout, the seed and the examples decide the result."""
        hardware = self._hardware
        if self.is_full:  # in bfloat16, most of a step would be rounded away
            return self._checkpoint.load_merged(hardware.device, torch.float32).requires_grad_()
        device = torch.device("cpu") if hardware.fsdp else hardware.device
        base = self._checkpoint.load_base(device, hardware.dtype, hardware.four_bit)
        if self._checkpoint.adapter:  # trained further, so that the result still loads on the base alone
            model = self._checkpoint.apply_adapter(base, trainable=True).eval()
        else:
            torch.manual_seed(self._settings.seed)
            rank = self._settings.rank
            layers = list(adapted_layers(base, self._settings.top_share))
            config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers, task_type="CAUSAL_LM")
            model = get_peft_model(base, config).eval()
        for module in model.modules():
            # In evaluation mode, on some CPUs, it repacks its weight into a form that has no gradient.
            if type(module).__module__.startswith("bitsandbytes"):
                module.train()
        if hardware.fsdp:
            distributed.shard_frozen_weights(model.get_base_model(), hardware.device)
        return model

    def _lower_blocks(self) -> LowerBlocks | None:
        """Find the blocks below everything that is trained. With FSDP, no process may skip one."""
        base = self._base
        blocks = blocks_of(base)
        trained = {parameter for parameter in base.parameters() if parameter.requires_grad}
        lower = list(takewhile(lambda block: trained.isdisjoint(block.parameters()), blocks))
        is_fixed = trained <= set(blocks.parameters())
        return LowerBlocks(lower) if lower and is_fixed and self.packed and not self._hardware.fsdp else None

    def read_lower_blocks(self, lessons: Sequence[Lesson]) -> Iterator[int]:
        """Run the blocks below the adapter once, for all later passes. Yields the examples of each pass."""
        for group in self._passes(lessons) if self._lower else ():
            if self._lower and not self._lower.is_full:
                self._lower.keep(partial(weighted_logits, self._base, group.examples, packed=True))
            yield len(group.examples)

    def fit(self, examples: Sequence[Example | Lesson], stage: Stage = WHOLE) -> Iterator[tuple[int, float]]:
        """Train on the examples in order, less the steps already taken. Yields each step's size and loss."""
        size = self._settings.batch_size
        count = math.ceil(len(examples) / size)
        whole = count / (stage.end - stage.start)  # the steps of a training that all went at this pace
        for step in range(len(self.steps) - stage.steps_before, count):
            batch = examples[step * size : (step + 1) * size]
            loss = self.accumulate_gradients(batch)
            if not math.isfinite(loss):
                raise SelfmendError(f"The loss became {loss} at step {step + 1}. Lower --learning-rate.")
            torch.nn.utils.clip_grad_norm_(self._parameters.values(), 1.0)
            pace = _schedule(stage.start * whole + step, whole)
            self._optimiser.param_groups[0]["lr"] = self._settings.learning_rate * pace
            with self._whitening.damping_a_step():
                self._optimiser.step()
            self._optimiser.zero_grad()
            self.steps.append((sum(Lesson.of(item).size for item in batch), loss))
            yield self.steps[-1]

    def accumulate_gradients(self, batch: Sequence[Example | Lesson]) -> float:
        """Add the gradients of the batch's mean loss per trained token, and return that loss."""
        lessons = [Lesson.of(item) for item in batch]
        scale = 1 / sum(lesson.weight for lesson in lessons)
        shares = [
            list(self._passes(lessons[rank :: distributed.size()])) for rank in range(distributed.size())
        ]
        passes = [(lesson, scale) for lesson in shares[distributed.rank()]]
        if self._hardware.fsdp:  # every pass needs the weights that the other processes hold
            idle = Lesson([Example(lessons[0].examples[0].tokens[:2], [0.0, 1.0])])
            passes += [(idle, 0.0)] * (max(map(len, shares)) - len(passes))
        loss = 0.0
        for lesson, weight in passes:
            references = [self._references[id(example)] for example in lesson.anchored]
            loss += back_propagate(self._base, lesson, references, weight, packed=self.packed)
        return distributed.add_up(list(self._parameters.values()), loss)

    def record_references(self, anchored: Sequence[Example], *, whitens: bool = True) -> Iterator[int]:
        """Keep what the model predicts now, for the anchor to hold it to. Yields how many each pass did."""
        with self._whitening.watching() if whitens else nullcontext():
            for group in self._passes([Lesson.of(example) for example in anchored]):
                found = references_of(self._base, group.examples, packed=self.packed)
                self._references |= zip(map(id, group.examples), found, strict=True)
                yield len(found)
        if not self._checkpoint.adapter:  # a new adapter changes nothing yet, whatever its down projections
            self._whitening.damp_weights()

    @torch.no_grad()
    def log_probabilities(self, examples: Sequence[Example]) -> Iterator[float]:
        """Give the log-probability of each example's weighted tokens, taken together."""
        sum(self.read_lower_blocks([Lesson.of(example) for example in examples]))  # for the next checkpoint
        for group in self._passes([Lesson.of(example) for example in examples]):
            logits = weighted_logits(self._base, group.examples, packed=self.packed)
            targets = [[token for token, _ in weighted_tokens(example)] for example in group.examples]
            for rows, tokens in zip(torch.split(logits, list(map(len, targets))), targets, strict=True):
                yield float(rows.float().log_softmax(1)[range(len(tokens)), tokens].sum())

    @torch.no_grad()
    def set_weights(self, weights: Mapping[str, torch.Tensor], scale: float = 1.0) -> None:
        """Put a checkpoint in place. `scale` goes into the weights, so a server needs no setting for it."""
        for name, parameter in self._parameters.items():
            parameter.copy_(weights[name] * (scale if "lora_B" in name else 1.0))
        if self.is_full and scale != 1:
            start = self._checkpoint.load_merged(torch.device("cpu"), torch.float32)
            for name, parameter in self._parameters.items():
                parameter.lerp_(start.get_parameter(name).to(parameter.device), 1 - scale)

    def weights(self) -> dict[str, torch.Tensor]:
        return {name: parameter.detach().clone() for name, parameter in self._parameters.items()}

    def _passes(self, lessons: Sequence[Lesson]) -> Iterator[Lesson]:
        """Join lessons for as long as they fit in one pass through the model."""
        room = self._hardware.tokens_per_pass if self.packed else 0
        group: list[Lesson] = []
        for lesson in lessons:
            if group and Lesson.joined([*group, lesson]).size > room:
                yield Lesson.joined(group)
                group = []
            group.append(lesson)
        if group:
            yield Lesson.joined(group)

    def save(self, folder: Path) -> None:
        if self.is_full:
            self.model.save_pretrained(folder)
            self._checkpoint.load_renderer(thinking=False).tokenizer.save_pretrained(folder)
            return
        self.model.save_pretrained(folder, state_dict=self._parameters, save_embedding_layers=False)
        self._checkpoint.complete_adapter(folder)
        (folder / "README.md").unlink(missing_ok=True)  # PEFT's model card, with every field blank

    def save_state(self, file: Path) -> None:
        """Save all that the remaining steps depend on, so that training can resume."""
        arrays = {
            f"{part}:{name}": tensor.numpy(force=True)
            for name, parameter in self._parameters.items()
            for part, tensor in {"weight": parameter, **self._optimiser.state.get(parameter, {})}.items()
        }
        save_tensors(file, _STATE_FORMAT, {"steps": json.dumps(self.steps)}, arrays)

    def load_state(self, file: Path) -> None:
        damaged = f"{file} is damaged. Delete it to train from the start."
        with stored_tensors(file, _STATE_FORMAT, damaged) as (header, arrays):
            for key, array in arrays.items():
                part, name = key.split(":")
                parameter = self._parameters[name]
                tensor = torch.tensor(array, device=parameter.device)
                if part == "weight":
                    parameter.data.copy_(tensor)
                else:
                    self._optimiser.state[parameter][part] = tensor
            self.steps = [(tokens, loss) for tokens, loss in json.loads(header["steps"])]

    def close(self) -> None:
        del self.model, self._parameters, self._optimiser, self._whitening, self._lower
        release_memory()


def _schedule(step: float, steps: float) -> float:
    return min(1.0, (step + 1) / (_WARM_UP_SHARE * steps), (steps - step) / (_DECAY_SHARE * steps))
