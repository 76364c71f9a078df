"""Grade the answer that a reply finally commits to."""

from selfmend.grading.gold import KINDS, Kind, infer_kind, read_gold
from selfmend.grading.grader import Grade, grade

__all__ = ["KINDS", "Grade", "Kind", "grade", "infer_kind", "read_gold"]
