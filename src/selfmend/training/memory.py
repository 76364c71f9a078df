"""Say before training starts whether it fits, and if not, which flags make it fit."""

from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from selfmend.errors import SelfmendError
from selfmend.models.local.blocks import blocks_of
from selfmend.models.local.hardware import Hardware

GIB = 2**30
_FOUR_BIT_BYTES = 0.52  # with the scales
_ADAPTER_BYTES = 16  # the weight, its gradient and Adam's two moments
_FULL_BYTES = 28  # the same, with two checkpoints to choose between and the start to scale from
_LOGIT_BYTES = 8
_WORKING_BYTES = GIB // 2
# What a block keeps for the backward pass, for each input and output of its linear layers.
_KEPT_PER_FEATURE = 1.5
_BENEFIT_OF_THE_DOUBT = 1.15  # the estimate errs on the high side, and a refusal cannot be overruled
_SMALL_PASS = 512
_ROUTERS = {"router", "gate", "shared_expert_gate"}


def adapted_layers(model: Any, top_share: float = 1.0) -> dict[str, Any]:
    """Name the linear layers that get an adapter, in the top share of the blocks.

    In a mixture of experts, the router and the routed experts get none.
    """
    blocks = blocks_of(model)
    inside = set(blocks[round(len(blocks) * (1 - top_share)) :].modules())
    return {
        name: layer
        for name, layer in model.named_modules()
        if layer in inside
        and (isinstance(layer, nn.Linear) or type(layer).__name__ == "Conv1D")
        and {*_ROUTERS, "experts"}.isdisjoint(name.split("."))
    }


@dataclass(frozen=True)
class Shape:
    parameters: int
    in_linear_layers: int  # of the blocks: only these are quantised
    features: int  # the inputs and outputs of those layers
    depth: int
    width: int
    vocabulary: int

    @classmethod
    def of(cls, model: Any) -> "Shape":
        blocks = blocks_of(model)
        weights = [layer.weight for layer in adapted_layers(model).values()]
        return cls(
            sum(parameter.numel() for parameter in model.parameters()),
            sum(weight.numel() for weight in weights),
            sum(sum(weight.shape) for weight in weights),
            len(blocks),
            *reversed(model.get_input_embeddings().weight.shape),
        )


@dataclass(frozen=True)
class Load:
    shape: Shape
    rank: int
    longest_example: int
    longest_batch: int
    processes: int = 1
    full: bool = False  # every weight is trained

    def kept_bytes(self, hardware: Hardware) -> float:
        """Estimate the activations that a pass keeps for each token."""
        shape, number = self.shape, 4 if self.full else hardware.dtype.itemsize
        # Beside a 4-bit layer PEFT keeps a float32 copy of the input.
        kept = shape.features * (_KEPT_PER_FEATURE * number + 2 * hardware.four_bit)
        if hardware.gradient_checkpointing:
            return kept / shape.depth + shape.depth * shape.width * number
        return kept

    def bytes(self, hardware: Hardware) -> int:
        shape = self.shape
        quantised = shape.in_linear_layers * hardware.four_bit
        weights = (shape.parameters - quantised) * hardware.dtype.itemsize + quantised * _FOUR_BIT_BYTES
        weights += shape.in_linear_layers * hardware.int8_backward
        if hardware.fsdp:  # a share, and in full the embeddings and the two blocks in use
            whole = shape.parameters - shape.in_linear_layers * (1 - 2 / shape.depth)
            weights = weights / self.processes + whole * hardware.dtype.itemsize
        weights = shape.parameters * _FULL_BYTES if self.full else weights
        tokens = max(self.longest_example, min(self.longest_batch, hardware.tokens_per_pass))
        per_token = self.kept_bytes(hardware) + shape.vocabulary * _LOGIT_BYTES
        return int(
            weights + shape.features * self.rank * _ADAPTER_BYTES + tokens * per_token + _WORKING_BYTES
        )


def require_room(load: Load, hardware: Hardware, free: int) -> int:
    """Return the bytes that training needs. If they are not free, name the cheapest flag that helps."""
    if (needed := load.bytes(hardware)) <= free * _BENEFIT_OF_THE_DOUBT:
        return needed
    fault = (
        f"Training needs about {needed / GIB:.1f} GiB on {hardware.device}, and {free / GIB:.1f} are free."
    )
    savings: dict[str, dict[str, Any]] = {
        "--gradient-checkpointing": {"gradient_checkpointing": True},
        f"--micro-batch-tokens {_SMALL_PASS}": {"micro_batch_tokens": _SMALL_PASS},
    }
    if load.processes > 1 and not hardware.four_bit:
        savings["--fsdp"] = {"fsdp": True}
    elif not hardware.fsdp:
        savings["--dtype 4bit"] = {"four_bit": True}
    flags = []
    for flag, change in savings.items():
        thriftier = replace(hardware, **change)
        if load.bytes(thriftier) < load.bytes(hardware):
            hardware = thriftier
            flags.append(flag)
        if load.bytes(hardware) <= free:
            raise SelfmendError(
                f"{fault} Add {' '.join(flags)}, for about {load.bytes(hardware) / GIB:.1f} GiB."
            )
    divide = "divide it between more devices with torchrun and `selfmend train --fsdp`"
    raise SelfmendError(
        f"{fault} No flag brings it under {load.bytes(hardware) / GIB:.1f} GiB. Use a smaller model or "
        f"shorter examples, or {'leave out --full' if load.full else divide}."
    )
