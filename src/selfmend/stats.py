"""Estimates with 95% intervals."""

import math
from dataclasses import dataclass
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    value: float | None  # None where it is undefined
    low: float | None
    high: float | None
    n: int


def wilson(successes: int, n: int) -> Estimate:
    if n == 0:
        return Estimate(None, None, None, 0)
    centre = (successes + Z**2 / 2) / (n + Z**2)
    half = Z * math.sqrt(successes * (n - successes) / n + Z**2 / 4) / (n + Z**2)
    low = 0.0 if successes == 0 else centre - half
    high = 1.0 if successes == n else centre + half
    return Estimate(successes / n, low, high, n)
