"""Frozen linear layers through oneDNN: faster on CPUs than torch's default, most of all on few rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

TYPICAL_ROWS = 128
_HAS_ONEDNN: bool = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return result


def suits_onednn(weight: Tensor) -> bool:
    if weight.dtype == torch.bfloat16:
        return _HAS_ONEDNN and weight.is_cpu and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return _HAS_ONEDNN and weight.is_cpu and weight.dtype == torch.float32


def take_packed_weight(layer: nn.Linear) -> Tensor:
    """Move a layer's weight into oneDNN's own layout. The layer can no longer be trained or saved."""
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), TYPICAL_ROWS)
    layer.weight = nn.Parameter(torch.empty(0), requires_grad=False)
    return packed


@contextmanager
def leaving_weights_file(model: nn.Module) -> Iterator[None]:
    """If most weights get packed, copy the rest. Any one of them would keep the whole file in memory."""
    before = sum(parameter.numel() for parameter in model.parameters())
    yield
    if 2 * sum(parameter.numel() for parameter in model.parameters()) < before:
        for parameter in model.parameters():
            parameter.data = parameter.data.clone()


def speed_up_inference(model: nn.Module) -> None:
    for layer in model.modules():
        if type(layer) is not nn.Linear or not suits_onednn(layer.weight):
            continue
        packed = take_packed_weight(layer)
        layer.forward = partial(product, weight=packed, bias=layer.bias)  # type: ignore[method-assign]
