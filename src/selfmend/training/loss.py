"""The loss of some examples, and its gradient."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from selfmend.models.local.packing import WholeSequences, packed_logits
from selfmend.models.rendering import Example


def back_propagate(model: Any, examples: Sequence[Example], scale: float, *, packed: bool) -> float:
    """`scale` times the weighted sum of the losses. Unless `packed`, there is one example."""
    layout = WholeSequences([example.tokens[:-1] for example in examples])
    trained = [
        (place, token, weight * scale)
        for example, places in zip(examples, layout.places, strict=True)
        for place, token, weight in zip(places, example.tokens[1:], example.weights[1:], strict=True)
        if weight
    ]
    places, targets, weights = (list(column) for column in zip(*trained, strict=True))
    if packed:
        logits = packed_logits(model, layout, places)
    else:
        logits = model(torch.tensor([layout.tokens], device=model.device), use_cache=False).logits[0, places]
    edge = torch.autograd.graph.get_gradient_edge(logits)  # taken before they are overwritten
    gradient = logits.detach().float()
    on_device = (torch.tensor(column, device=logits.device)[:, None] for column in (targets, weights))
    loss = _turn_into_gradient(gradient, *on_device)
    torch.autograd.backward([edge], [gradient.to(logits.dtype)])
    return loss


def _turn_into_gradient(logits: Tensor, targets: Tensor, weights: Tensor) -> float:
    """Cross-entropy in place. Autograd's would make three more of these, the largest tensors in a pass."""
    logits -= logits.amax(1, keepdim=True)
    of_targets = logits.gather(1, targets)
    totals = logits.exp_().sum(1, keepdim=True)
    logits *= weights / totals
    logits.scatter_add_(1, targets, -weights)
    return float(((totals.log() - of_targets) * weights).sum())
