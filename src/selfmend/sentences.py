"""Where sentences begin and end.

This decides what a flag retracts, so it is part of the markup's version: a change here changes how
stored records strip.
"""

import re

_TITLES = frozenset({"mr", "mrs", "ms", "dr", "prof", "st", "mt", "vs", "e.g", "i.e", "approx", "fig", "eq"})
# These may also end a sentence, which only a capital letter after them shows.
_SHORT_FORMS = frozenset(
    {"a.m", "p.m", "u.s", "etc", "jr", "sr", "oz", "lb", "lbs", "ft", "in", "sq", "hr", "hrs", "min", "mins"}
)
_LOOK_BACK = max(map(len, _TITLES | _SHORT_FORMS)) + 1
# Only white space that holds a line break, or follows what may be a stop, can end a sentence.
_GAP = re.compile(r"(?:(?<=[.!?…。\"'”’)\]*_])|(?<!\s)(?=\s*?[\n\r]))\s+")
_FINAL_STOP = re.compile(r"[.!?…。][\"'”’)\]*_]{0,3}\Z")
_WORD_BEFORE_DOT = re.compile(r"[^\W\d_](?:[^\W\d_]|\.)*(?=\.\Z)")


def sentence_bounds(text: str) -> list[tuple[int, int]]:
    """Start and end of each sentence or line, without the white space around it."""
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    bounds = []
    for gap in _GAP.finditer(text, start, end):
        if "\n" in gap[0] or "\r" in gap[0] or _ends_sentence(text, gap):
            bounds.append((start, gap.start()))
            start = gap.end()
    if start < end:
        bounds.append((start, end))
    return bounds


def _ends_sentence(text: str, gap: re.Match[str]) -> bool:
    tail = text[max(0, gap.start() - _LOOK_BACK - 1) : gap.start()]
    if not _FINAL_STOP.search(tail):
        return False
    word = _WORD_BEFORE_DOT.search(tail)
    abbreviation = word[0].lower() if word else ""
    if abbreviation in _TITLES:
        return False
    return abbreviation not in _SHORT_FORMS or text[gap.end()].isupper()
