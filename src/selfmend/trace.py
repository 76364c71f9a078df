"""Traces: a reply as typed spans over plain text, and the correction markup that carries them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from selfmend.sentences import sentence_bounds

MARKUP_VERSION = 1
SHORT_FLAG = "<Found a mistake.>"

SpanKind = Literal["step", "mistake", "check", "flag", "fix", "answer"]
_DROPPED: tuple[SpanKind, ...] = ("mistake", "check", "flag")

_OPENER = r"(?:Check:|Found\sa\smistake)"
# A body holds no opener, so a tag that was never closed cannot swallow the text up to the next one.
_TAG = re.compile(rf"<{_OPENER}(?:(?!<{_OPENER}).)*?\.>", re.DOTALL)
_CUT_TAG = re.compile(rf"<{_OPENER}(?:(?!<{_OPENER}|\.>)[^\n])*\Z")
_LITERAL_OPENER = re.compile(rf"<(?=\\*{_OPENER})")
_ESCAPED_OPENER = re.compile(rf"<\\(?=\\*{_OPENER})")


@dataclass(frozen=True)
class Span:
    kind: SpanKind
    start: int
    end: int
    weight: float = 1.0
    retracts: int | None = None  # for a flag: the index of the span that it takes back
    message: int = -1  # index in the conversation; the reply is the last message


@dataclass(frozen=True)
class Trace:
    """Text with its markup inline. Only white space lies between spans."""

    text: str
    spans: tuple[Span, ...]

    def text_of(self, span: Span) -> str:
        return self.text[span.start : span.end]

    def stripped(self) -> str:
        """The text without checks, flags and retracted sentences."""
        kept: list[str] = []
        position = 0
        gap: str | None = None  # the white space that the next kept span will follow
        for span in self.spans:
            if gap is None and (span.kind != "check" or not kept):
                gap = self.text[position : span.start]
            if span.kind not in _DROPPED:
                kept += [gap or "", self.text_of(span)]
                gap = None
            position = span.end
        return _ESCAPED_OPENER.sub("<", "".join(kept) + self.text[position:])


class TraceWriter:
    """Builds a trace piece by piece, escaping any markup that the text holds literally."""

    def __init__(self, *, verbatim: bool = False) -> None:
        """`verbatim` is for text that is escaped already, and whose opening white space is kept."""
        self._verbatim = verbatim
        self._text = ""
        self._spans: list[Span] = []

    def write(self, kind: SpanKind, text: str, *, gap: str = " ", weight: float = 1.0) -> None:
        retracts = None
        if kind == "flag":
            retracts = next(i for i in reversed(range(len(self._spans))) if self._spans[i].kind == "mistake")
        self._text += gap if self._spans or self._verbatim else ""
        if self._verbatim and not text:
            return
        start = len(self._text)
        self._text += text if self._verbatim or kind in ("check", "flag") else escape(text)
        self._spans.append(Span(kind, start, len(self._text), weight, retracts))

    def finish(self) -> Trace:
        return Trace(self._text, tuple(self._spans))


def escape(text: str) -> str:
    """Make literal markup inert with a backslash, which stripping takes out again."""
    return _LITERAL_OPENER.sub(r"<\\", text)


def check_tag(evidence: str, written: str, *, same: bool) -> str:
    return _tag(f"Check: {_inert(evidence)}, I wrote {_inert(written)}, {'same' if same else 'different'}")


def flag_tag(reason: str) -> str:
    return _tag(f"Found a mistake in the previous sentence. Reason: {_inert(reason)}")


def _tag(body: str) -> str:
    return f"<{body.removesuffix('.')}.>"


def _inert(text: str) -> str:
    return escape(text).replace(".>", ". >")


def parse(text: str) -> Trace:
    """Read the spans of any text. A sentence is a step unless a flag makes it a mistake or a fix."""
    spans: list[Span] = []
    retractable: int | None = None
    fix_is_due = False
    for span in _sentences_and_tags(text):
        if span.kind == "step":
            span = replace(span, kind="fix") if fix_is_due else span
            retractable, fix_is_due = len(spans), False
        elif span.kind == "flag" and retractable is not None:
            spans[retractable] = replace(spans[retractable], kind="mistake")
            span = replace(span, retracts=retractable)
            retractable, fix_is_due = None, True
        spans.append(span)
    return Trace(text, tuple(spans))


def _sentences_and_tags(text: str) -> Iterator[Span]:
    def sentences(start: int, end: int) -> Iterator[Span]:
        return (Span("step", start + left, start + right) for left, right in sentence_bounds(text[start:end]))

    position = 0
    for tag in _TAG.finditer(text):
        yield from sentences(position, tag.start())
        yield Span("check" if tag[0].startswith("<Check") else "flag", tag.start(), tag.end())
        position = tag.end()
    yield from sentences(position, len(text))


def strip(text: str) -> str:
    return parse(text).stripped()


def close_cut_markup(text: str) -> str:
    """Close a check or flag that the end of a reply cut off, so that it is not read as an answer."""
    return text + ".>" if _CUT_TAG.search(text) else text
