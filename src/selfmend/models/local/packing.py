"""Many sequences in one row of tokens, with no padding.

Transformers' own model classes do everything but attention, which is handed to a layout that knows
where each sequence lies.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from selfmend.models.local.architectures import may_pack
from selfmend.models.local.linear import leaving_weights_file

_IMPLEMENTATION = "selfmend_packed"
_TOLERANCE = {torch.float32: 1e-4, torch.bfloat16: 5e-2}
_MOST_PLAIN_SCORES = 400 * 400


class Layout(Protocol):
    tokens: list[int]
    positions: list[int]

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None
    ) -> Tensor:
        """Called once for each layer, in order. Tensors are (1, heads, tokens, width)."""


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *, layout: Layout, **options: Any
) -> tuple[Tensor, None]:
    if options.get("softcap") is not None or options.get("s_aux") is not None:
        raise NotImplementedError("capped scores and attention sinks")
    output = layout.attend(query, key, value, options.get("scaling"), options.get("sliding_window"))
    return output.transpose(1, 2).contiguous(), None


AttentionInterface.register(_IMPLEMENTATION, _attention)


def packed_logits(model: Any, layout: Layout, places: Sequence[int]) -> Tensor:
    """Return the logits at `places` alone: the output head is too large to apply to every token."""
    tokens, positions = torch.tensor([[layout.tokens], [layout.positions]], device=model.device)
    keep = torch.tensor(places, dtype=torch.long, device=model.device)
    output = model(
        input_ids=tokens, position_ids=positions, logits_to_keep=keep, use_cache=False, layout=layout
    )
    logits: Tensor = output.logits.squeeze(0)
    return logits


def visible(queries: Tensor, key_count: int, window: int | None) -> Tensor:
    """Mark which of a sequence's first keys each query position may see."""
    behind = queries[:, None] - torch.arange(key_count, device=queries.device)
    return (behind >= 0) & (behind < (window or key_count))


def prefers_plain_products(keys: Tensor) -> bool:
    """Tell whether two products beat torch's attention, as on short texts in bfloat16 on a CPU."""
    return keys.is_cpu and keys.dtype == torch.bfloat16


def takes_grouped_heads(keys: Tensor) -> bool:
    """Tell whether shared key heads are cheap with a mask. CUDA would hold every head's scores."""
    return keys.is_cpu


def attend_to_past(
    query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None
) -> Tensor:
    """Causal attention for the last tokens of one sequence."""
    (_, heads, count, width), (_, key_heads, length, _) = query.shape, key.shape
    if prefers_plain_products(key) and count * length <= _MOST_PLAIN_SCORES:
        hidden = _hidden(count, length, window, heads // key_heads, key.dtype)
        grouped = query.reshape(key_heads, -1, width)
        scores = torch.baddbmm(hidden, grouped, key[0].mT, alpha=scale or width**-0.5)
        return (scores.softmax(-1) @ value[0]).view(1, heads, count, -1)
    mask = visible(torch.arange(length - count, length, device=query.device), length, window)
    key = key if key.stride(3) == 1 else key.contiguous()  # or torch would hold every score
    if not takes_grouped_heads(key):
        key, value = (part.repeat_interleave(heads // key_heads, dim=1) for part in (key, value))
        return scaled_dot_product_attention(query, key, value, mask, scale=scale)
    return scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=True)


@lru_cache(maxsize=32)
def _hidden(count: int, length: int, window: int | None, repeats: int, dtype: torch.dtype) -> Tensor:
    """Build the mask that is added to the scores. Every layer asks for the same."""
    seen = visible(torch.arange(length - count, length), length, window)
    return torch.zeros(seen.shape, dtype=dtype).masked_fill(~seen, -torch.inf).repeat(repeats, 1)


class WholeSequences:
    """Sequences that see nothing of each other. What they all open with is computed once."""

    def __init__(self, sequences: Sequence[Sequence[int]]) -> None:
        columns = zip(*(sequence[:-1] for sequence in sequences), strict=False)
        self._shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))
        self.tokens = list(sequences[0][: self._shared])
        self.positions = list(range(self._shared))
        self.places: list[list[int]] = []  # where each token of each sequence lies
        self._lengths = [self._shared]
        self.cache_bytes_per_token = 0
        for sequence in sequences:
            own = len(sequence) - self._shared
            self.places.append([*range(self._shared), *range(len(self.tokens), len(self.tokens) + own)])
            self.tokens += sequence[self._shared :]
            self.positions += range(self._shared, len(sequence))
            self._lengths.append(own)

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None
    ) -> Tensor:
        self.cache_bytes_per_token += key[:, :, 0].nbytes + value[:, :, 0].nbytes
        queries, keys, values = (torch.split(tensor, self._lengths, dim=2) for tensor in (query, key, value))
        outputs = [attend_to_past(queries[0], keys[0], values[0], scale, window)] if self._shared else []
        for own in range(1, len(queries)):
            seen_keys, seen_values = (torch.cat([parts[0], parts[own]], dim=2) for parts in (keys, values))
            outputs.append(attend_to_past(queries[own], seen_keys, seen_values, scale, window))
        return torch.cat(outputs, dim=2)


@torch.no_grad()
def switch_to_packing(model: Any, speed_up: Callable[[Any], None]) -> int | None:
    """Prepare `model` for layouts, and return the cache bytes that a token needs.

    None means that it is not known to fit, or that its logits then differ from its ordinary ones.
    The model must then be loaded again.
    """
    if not may_pack(model.config):
        return None
    # The lowest ids are often special tokens. On a run of those, rounding alone can exceed the tolerance.
    sequences = [[65, 69, 74, 68, 81, 66, 71], [65, 69, 77, 72, 67]]
    # So it can at the first tokens, whose activations are huge. A true fault there shows in the later ones.
    first = 2
    inputs = [torch.tensor([sequence], device=model.device) for sequence in sequences]
    expected = torch.cat([model(input_ids=tokens, use_cache=False).logits[0, first:] for tokens in inputs])
    layout = WholeSequences(sequences)
    try:
        model.set_attn_implementation(_IMPLEMENTATION)
        with leaving_weights_file(model):
            speed_up(model)
        found = packed_logits(model, layout, [place for places in layout.places for place in places[first:]])
        error = (found.float() - expected.float()).norm() / expected.float().norm()
    except Exception:  # an architecture can fail to fit in any way, and the plain path is always there
        return None
    return layout.cache_bytes_per_token if error < _TOLERANCE[model.dtype] else None
