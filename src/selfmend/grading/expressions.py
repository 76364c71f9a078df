"""Where a reply mentions a mathematical expression, in LaTeX or in plain text."""

import re
from collections.abc import Iterator

from selfmend.grading.mentions import BLANK, Mention, Reader, spanning
from selfmend.grading.numerals import find_numbers, list_markers, same_number

_DELIMITED = re.compile(
    r"\$\$(?P<a>[^$]{1,2000})\$\$|\$(?P<b>[^$\n]{1,2000})\$(?![0-9])"
    r"|\\\((?P<c>(?:(?!\\[()]).){1,2000}+)\\\)|(?<!\\)\\\[(?P<d>(?:\\\\|(?!\\[\[\]]).){1,2000}+)\\\]",
    re.DOTALL,
)
_COMMAND = re.compile(r"\\(?:text|mbox|mathrm|begin|end)\w* ?\{[^{}]*\}|\\[a-zA-Z]+")
_FUNCTIONS = r"(?:sqrt|pi|sin|cos|tan|cot|sec|csc|log|ln|exp|inf|infinity)"
_WORD = re.compile(rf"\b(?!{_FUNCTIONS}\b)[A-Za-z]{{4,}}|\b(?:and|the|is|for|so|per)\b")
_TOKEN = re.compile(
    r"(?P<command>\\(?:text|mbox|mathrm|begin|end)\w* ?\{[^{}]{0,80}\}|\\[a-zA-Z]+|\\[{}\\])"
    r"|(?P<digits>[0-9]{1,3}(?:,[0-9]{3})++(?![0-9])|[0-9]*+\.[0-9]++|[0-9]++)"
    rf"|(?P<letter>{_FUNCTIONS}(?![a-z])|(?<=[0-9^])[a-z]{{2}}(?=[ ]?[-+^=])|[A-Za-z](?![A-Za-z'])|[π∞θ])"
    r"|(?P<word>[A-Za-z']++)|(?P<open>[(\[{])|(?P<close>[)\]}])"
    r"|(?P<operator>[-+*/^_=<>≤≥±×·÷√∪&])|(?P<suffix>[²³°%]|!(?=[ ]?[-+*/=)]))|(?P<other>\S|\n)"
)
_HOLDS_A_VALUE = re.compile(rf"[0-9π∞]|\\[a-zA-Z]|\b{_FUNCTIONS}\b|[a-z] ?[-+^/] ?[a-z]")
_ONE_VARIABLE = re.compile(r"[A-Za-z](?:\([a-z]\)|_\w)?|\\(?:theta|alpha|beta)")
_WORD_ANSWER = re.compile(
    r"(?i:answer(?: is:?|:)) (?!(?:still|not|in|un\w+|correct|right|wrong|incorrect|the|below|above)\b)"
    r"([A-Za-z]+)(?=\.?$)",
    re.MULTILINE,
)
_NOISE = re.compile(r"\\(?:left|right)\b|[\s{}]|(?<=\\)[dt](?=frac)")


def find_expressions(text: str) -> Iterator[Mention]:
    prose: list[str] = []
    position = search_from = 0
    while span := _DELIMITED.search(text, search_from):
        content = span[span.lastgroup or 0].strip().rstrip(".,")
        if span["b"] and content[:1].isdigit() and is_prose(content):
            search_from = span.start() + 1  # two prices, not a pair of delimiters
            continue
        if content and BLANK not in content:
            faint = bool(_ONE_VARIABLE.fullmatch(content))
            yield Mention(*span.span(), content, closed=True, faint=faint, computed="=" in content)
        prose += [text[position : span.start()], BLANK * len(span[0])]
        position = search_from = span.end()
    yield from _undelimited("".join(prose) + text[position:])


def is_prose(text: str) -> bool:
    return bool(_WORD.search(_COMMAND.sub(" ", text)))


def _undelimited(text: str) -> Iterator[Mention]:
    found = [Mention(*word.span(1), rf"\text{{{word[1]}}}") for word in _WORD_ANSWER.finditer(text)]
    found = [mention for mention in found if mention.end - mention.start > 2]
    numbers = {number.start: number for number in find_numbers(text)}
    markers = list_markers(text)
    for start, end in _runs(text):
        run = text[start:end]
        if start in markers or not _HOLDS_A_VALUE.search(run):
            continue
        if run.isdigit() and start not in numbers and start - 1 not in numbers:
            continue  # the number of a step
        found.append(Mention(start, end, run, computed="=" in run))
    # Where both readings overlap, the longer wins: "2 million" is a number and "2 pi" an expression.
    covered = 0
    for mention in sorted([*numbers.values(), *found], key=lambda mention: (mention.start, -mention.end)):
        if mention.end > covered:
            yield Mention(covered, mention.end, mention.value) if mention.start < covered else mention
            covered = mention.end


def _runs(text: str) -> Iterator[tuple[int, int]]:
    """Stretches of symbols, digits and lone letters, with their brackets balanced."""
    start = end = depth = previous_end = 0
    previous = "other"
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup or "other"
        spaced = token.start() > previous_end
        # After "5 " a letter is a unit or a word, and a bracket opens a remark.
        apart = spaced and depth == 0 and previous in ("digits", "close") and kind in ("letter", "open")
        apart = (apart and len(token[0]) == 1 and token[0] != "π") or text[previous_end : token.end()] == " I"
        ends = kind in ("word", "other") and not (depth and token[0] == ",")
        ends = ends or (kind == "close" and depth == 0)
        if ends or apart:
            if end > start:
                yield start, end
            depth, end, previous = 0, 0, "other"
        previous_end = token.end()
        if ends:
            continue
        if previous == "other":
            if kind in ("operator", "suffix") and token[0] not in "-√±":
                continue
            start = token.start()
        depth += (kind == "open" or token[0] == r"\{") - (kind == "close" or token[0] == r"\}")
        if depth == 0 and kind != "operator":
            end = token.end()
        previous = "operator" if kind == "other" else kind
    if end > start:
        yield start, end


def spelling(expression: str) -> str:
    return _NOISE.sub("", expression)


def same_spelling(a: str, b: str) -> bool:
    """A cheap test for a repeated value, used while following the reply."""
    return same_number(a, b) or spelling(a.rpartition("=")[2]) == spelling(b.rpartition("=")[2])


def _conjoin(members: list[Mention]) -> Mention | None:
    """Several solutions, as in "the roots are 2 and 3", are one answer."""
    if any(member.faint or member.value is None or len(member.value) > 200 for member in members):
        return None
    if any(member.computed for member in members):
        sides = {(member.value or "").partition("=")[0].strip() for member in members}
        if len(sides) > 1:
            return None
    values = dict.fromkeys((member.value or "").rpartition("=")[2].strip() for member in members)
    return spanning(members, ", ".join(values))


EXPRESSIONS = Reader(find_expressions, lambda content: content, same_spelling, _conjoin)
