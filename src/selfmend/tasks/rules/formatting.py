"""Instructions about form that the whole reply follows, and that one sentence can break."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from selfmend.tasks.problem import Claim
from selfmend.tasks.rules.view import View

_NEVER = r"(?:no|(?:without|avoid|refrain from)(?: using)?|(?:do not|don't|never) use)(?: any)?"
_WORD = r"(?<![\w<\\])[^\W\d_]"  # the first letter of one


class _Form(NamedTuple):
    hints: tuple[str, ...]  # the instruction holds one of these, which is quick to see
    instruction: str
    is_followed: Callable[[str], bool]
    place: str  # in a sentence
    broken: Callable[[str], str]


_FORMS = (
    _Form(
        ("lower", "capital"),
        rf"(?:in all|all|only|in|use) lower[- ]?case|lower[- ]?case only|{_NEVER} capital letters",
        str.islower,
        rf"\A[\W\d]*?({_WORD}\w+)",
        str.capitalize,
    ),
    _Form(
        ("upper", "cap"),
        r"(?:in all|all|only|in|use) (?:upper[- ]?case|caps|capitals|capital letters)",
        str.isupper,
        rf" ({_WORD}\w\w+)\W*\Z",
        str.lower,
    ),
    _Form(
        ("comma",),
        rf"{_NEVER} commas?",
        lambda reply: "," not in reply,
        r"\b(\w+ (?:and|but|so|or|which|because|while))\b|\b(\w+ \w+)\W*\Z",
        lambda words: words.replace(" ", ", "),
    ),
    _Form(
        ("bullet",),
        r"(?:in|as|use|using|with)(?: \w+){0,2} bullet(?:s|ed list| points?| list)",
        lambda reply: len(re.findall(r"(?m)^[-*•] ", reply)) > 1,
        r"\A([-*•] \w+)",
        lambda item: item[2:],
    ),
)


def formatting(sentence: str, view: View) -> Claim | None:
    for form, quoted in _followed(view):
        if found := re.search(form.place, sentence):
            start, end = found.span(found.lastindex or 0)
            if (wrong := form.broken(sentence[start:end])) != sentence[start:end]:
                return Claim(start, end, f'the instruction says "{quoted}"', (wrong,), rule="format")
    return None


@lru_cache(maxsize=1)
def _followed(view: View) -> list[tuple[_Form, str]]:
    lowered = view.instructions.lower()
    return [
        (form, found[0])
        for form in _FORMS
        if any(hint in lowered for hint in form.hints)
        and (found := re.search(rf"(?i)\b(?:{form.instruction})\b", view.instructions))
        and form.is_followed(view.reply)
    ]
