"""Conditions on metrics, for CI: `--require 'right_to_wrong<=0.1'`."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from selfmend.errors import SelfmendError
from selfmend.stats import Estimate

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "==": operator.eq}
_CONDITION = re.compile(r"\s*([^\s<>=]+?)(?:\.(low|high|n))?\s*(<=|>=|==|<|>)\s*(-?(?:\d+\.?\d*|\.\d+))\s*")


@dataclass(frozen=True)
class Requirement:
    text: str
    metric: str
    field: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        if not (match := _CONDITION.fullmatch(text)):
            raise SelfmendError(
                f"Cannot read --require {text!r}. Write a metric, a comparison and a number, in quotes: "
                "'right_to_wrong<=0.1', or 'accuracy.low>=0.8' for an end of the interval."
            )
        return cls(text, match[1], match[2] or "value", match[3], float(match[4]))

    def check(self, metrics: Mapping[str, Estimate]) -> tuple[bool, str]:
        """Whether it holds, and a line that says so. What is undefined does not hold."""
        if self.metric not in metrics:
            near = ", ".join(get_close_matches(self.metric, metrics, cutoff=0.5)) or "see summary.json"
            raise SelfmendError(
                f"--require names {self.metric!r}, which this run does not measure. Nearest: {near}."
            )
        found = getattr(metrics[self.metric], self.field)
        holds = found is not None and _COMPARISONS[self.comparison](found, self.bound)
        shown = "undefined" if found is None else f"{found:.4g}"
        return holds, f"{'Met' if holds else 'Not met'}: {self.text} (it is {shown})"
