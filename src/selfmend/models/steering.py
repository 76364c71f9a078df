"""A nudge to a local model's hidden state."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Steering:
    """`vector` is added once: to the output of block `layer`, counted from 0, at the prompt's last token."""

    layer: int
    vector: tuple[float, ...]
