"""`trace.strip` for text that arrives in pieces, in time linear in its length."""

import re

from selfmend.sentences import sentence_bounds
from selfmend.trace import close_cut_markup

_OPENERS = ("Check:", "Found a mistake")
_OPENER = "(?:" + "|".join(_OPENERS).replace(" ", r"\s") + ")"
_LONGEST_OPENER = max(map(len, _OPENERS))
_EDGE_OF_TAG = re.compile(rf"<{_OPENER}|\.>")
_ESCAPED_OPENER = re.compile(rf"<\\(?=\\*{_OPENER})")
_CONTEXT = 32  # more characters than the end of a sentence depends on


class Stripper:
    """Holds back the last sentence, which a flag could still retract, and whatever may yet become a tag."""

    def __init__(self) -> None:
        self._sentences = _Sentences()
        self._unescaper = _Unescaper()
        self._open_tag: list[str] = []
        self._half_edge = ""

    def feed(self, piece: str) -> str:
        """The text that this piece has made final."""
        text, position = self._half_edge + piece, 0
        for edge in _EDGE_OF_TAG.finditer(text):
            self._add(text[position : edge.start()])
            position = edge.end()
            if edge[0] != ".>":
                self._sentences.add("".join(self._open_tag))  # it was never closed, so it is text
                self._open_tag = [edge[0]]
            elif self._open_tag:
                self._sentences.add_tag(retracts=self._open_tag[0] != "<Check:")
                self._open_tag = []
            else:
                self._add(edge[0])
        end = text.rfind("<", position)
        if end < 0 or not _begins_opener(text[end + 1 :]):
            end = len(text) - (bool(self._open_tag) and text.endswith("."))
        self._add(text[position:end])
        self._half_edge = text[end:]
        return self._unescaper.feed(self._sentences.take())

    def finish(self, *, truncated: bool = False) -> str:
        """The rest. A tag that the token limit cut short counts as closed."""
        undecided = "".join(self._open_tag) + self._half_edge
        if truncated and close_cut_markup(undecided) != undecided:
            return self.feed(".>") + self.finish()
        self._sentences.add(undecided)
        self._sentences.end()
        return self._unescaper.feed(self._sentences.take()) + self._unescaper.held

    def _add(self, text: str) -> None:
        if self._open_tag:
            self._open_tag.append(text)
        else:
            self._sentences.add(text)


class _Sentences:
    """A sentence becomes final when the next one begins."""

    def __init__(self) -> None:
        self._final: list[str] = []
        self._last: list[str] = []
        self._gap: str | None = None  # the white space that the next kept sentence will follow
        self._space: list[str] = []  # since the last word or tag
        self._context = ""  # the text before that space, back to the last tag at most

    def add(self, text: str) -> None:
        words = text.rstrip()
        if words:
            window = self._context + "".join(self._space) + words
            position = len(self._context)
            for start, end in sentence_bounds(window):
                if start >= position:
                    self._begin(window[position:start])
                if end > position:
                    self._last.append(window[max(start, position) : end])
                    position = end
            self._context, self._space = window[-_CONTEXT:], []
        self._space.append(text[len(words) :])

    def add_tag(self, *, retracts: bool) -> None:
        if self._gap is None:
            self._gap = "".join(self._space)
        if retracts:
            self._last = []
        self._context, self._space = "", []

    def end(self) -> None:
        self._begin("")
        self._final += self._space

    def take(self) -> str:
        text, self._final = "".join(self._final), []
        return text

    def _begin(self, gap: str) -> None:
        if self._last:
            self._final += [self._gap or "", *self._last]
        if self._last or self._gap is None:
            self._gap, self._last = gap, []


class _Unescaper:
    """Takes the backslash out of escaped markup, which may lie across sentences."""

    def __init__(self) -> None:
        self.held = ""
        self._bracket = ""  # already sent, and kept so that an escape can still be seen

    def feed(self, piece: str) -> str:
        text, sent = self._bracket + self.held + piece, len(self._bracket)
        _, self._bracket, after = text.rpartition("<")
        word = after.lstrip("\\")
        if self._bracket and word != after and _begins_opener(word):
            self.held = "\\" + word
        else:
            self.held, self._bracket = "", "" if after else self._bracket
        return _ESCAPED_OPENER.sub("<", text[: len(text) - len(self.held)])[sent:]


def _begins_opener(text: str) -> bool:
    if len(text) >= _LONGEST_OPENER:
        return False
    spaced = re.sub(r"\s", " ", text)
    return any(opener != spaced and opener.startswith(spaced) for opener in _OPENERS)
