"""Frozen linear layers through oneDNN: faster on CPUs than torch's default, most of all on few rows."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 128


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return result


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _product(gradient, context.weight.t()), None, None


def _layers(model: nn.Module) -> list[nn.Linear]:
    if not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        return []
    linear = [module for module in model.modules() if type(module) is nn.Linear]
    return [layer for layer in linear if layer.weight.is_cpu and layer.weight.dtype == torch.float32]


def speed_up_training(model: nn.Module) -> None:
    for layer in _layers(model):
        if not any(parameter.requires_grad for parameter in layer.parameters()):
            layer.forward = partial(_frozen_forward, layer.weight, layer.bias)  # type: ignore[method-assign]


def _frozen_forward(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Any:
    return _FrozenLinear.apply(inputs, weight, bias)  # type: ignore[no-untyped-call]


def speed_up_inference(model: nn.Module) -> None:
    """Store each weight in oneDNN's own layout. The model can no longer be trained or saved."""
    for layer in _layers(model):
        packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _TYPICAL_ROWS)
        layer.forward = partial(_product, weight=packed, bias=layer.bias)  # type: ignore[method-assign]
        layer.weight = nn.Parameter(torch.empty(0), requires_grad=False)
