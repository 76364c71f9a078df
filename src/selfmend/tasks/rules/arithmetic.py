"""Claims that arithmetic settles."""

import re

from selfmend.tasks.calculations import NUMBER, exact_value, find_calculations, number_value
from selfmend.tasks.problem import Claim
from selfmend.tasks.rules.view import View

# GSM8K's <<48/2=24>>24, which states its result twice.
_NOTED = re.compile(rf"<<\+?([^<>=\n]*)=(-?[\d.]+)>>(-?(?:{NUMBER}))(?![\d/]|,\d)")
_CURRENCY = str.maketrans("", "", "$€£")


def calculation(sentence: str, view: View) -> Claim | None:
    """The last result in the sentence. It must be exact: a near miss of a rounded one might be right."""
    if "=" not in sentence:
        return None
    if "<<" in sentence:
        found = [(note[1], note.span(3), (note.span(2),)) for note in _NOTED.finditer(sentence)]
    else:
        found = [(c.expression, (c.start, c.start + len(c.written)), ()) for c in find_calculations(sentence)]
    for expression, (start, end), noted in reversed(found):
        value = sentence[start:end]
        if (exact := exact_value(expression)) is not None and exact == number_value(value):
            expression = " ".join(expression.translate(_CURRENCY).split())
            view.results[value] = expression
            echoes = (*noted, *_repeats(sentence, value, end))
            return Claim(start, end, f"{expression} is {value}", rule="calculation", echoes=echoes)
    return None


def _repeats(sentence: str, value: str, position: int) -> list[tuple[int, int]]:
    """A writer who gets a result wrong repeats it wrongly: "2 + 3 = 6, so she has 6"."""
    if sentence.find(value, position) < 0 or "=" in sentence[position:]:
        return []
    numbers = re.compile(NUMBER).finditer(sentence, position)
    return [number.span() for number in numbers if number[0] == value]
