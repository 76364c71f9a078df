"""Find false calculations and conversions in a reply, with the values that would be true.

A verifier that overrules a right step does more harm than one that misses a wrong step. So whatever has
a reading under which it is true is left alone.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from selfmend.grading.units import converted, unit_after
from selfmend.tasks.calculations import NUMBER, exact_value, number_value

_SIGNS = {
    "+": r"\+|\bplus\b",
    "-": r"[-−–]|\bminus\b",
    "*": r"[*×·]|(?<![a-z])x(?= ?[$€£(]?\d)|\btimes\b|\bmultiplied by\b",
    "/": r"[/÷]|\bdivided by\b",
}
_SIGN = "|".join(_SIGNS.values())
_NO_LABEL = (
    r"(?:plus|minus|times|multiplied|divided|equals?|is|are|was|gives|and|or|so|then|mod|squared|cubed)\b"
)
_LABEL = rf"(?: {{1,12}}\(?(?!{_NO_LABEL})(?:[a-z][a-z']++|[mgl]\b)(?:/[a-z]+)?(?:(?<=[a-z])\))?){{0,5}}"
# Atomic, or a long sum with no result would be tried in every way of sharing out its spaces.
_OPERAND = rf"(?>(?:\( {{0,12}}){{0,8}}[$€£]?(?>{NUMBER}){_LABEL}(?: {{0,12}}\)){{0,8}})"
_EQUATION = re.compile(
    rf"(?<![\w.,])(?P<left>{_OPERAND}(?>(?: *+(?:{_SIGN})|\n *+[+×]) *+{_OPERAND}){{1,30}}+)"
    # The result may have a line of its own: under a rule, or after the same name, as in "Total = 8".
    r"(?: *(?:=|equals|is equal to|is|gives(?: us)?)| *+\n\s*+(?:[-_=]{3,}\s*|(?P<name>[a-z][a-z ]{0,60})?=))"
    rf" *[$€£]?(?P<result>-?(?>{NUMBER}))",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    rf"\([a-z /]+\)|[a-z]/[a-z]+|(?P<kept>{NUMBER}|[()])|"
    + "|".join(f"({sign})" for sign in _SIGNS.values()),
    re.IGNORECASE,
)
# The text around an equation may make it the tail of a longer one, or its result the head of one.
_TAIL = re.compile(
    r"(?:[%^}²³+*×·/÷|]|\S *[-−–]|\d[:.,]?|\\[a-z]+"
    r"|\b(?:of|times|plus|minus|by|twice|over|root|log|sqrt|x)) *\Z",
    re.IGNORECASE,
)
_RATE = re.compile(r"\d [a-z ]{0,30}\b(?:in|per|for) \Z")  # "24 eggs in 1 tray x 2 trays"
_HEAD = re.compile(
    rf"[\w^%!]|[:,.]\d|{_LABEL} *(?:(?:{_SIGN}) *[$€£(]?\d|[+*×÷])"
    r"| *(?:[%\d\\]|\(? ?\d|\(?mod\b|and \W?\d|(?:with a )?remainder"
    r"|R\b|(?:is|are) (?:false|wrong|incorrect|not))",
    re.IGNORECASE,
)
_SCALED = re.compile(
    r"\b(?:dozen|hundred|thousand|million|billion|trillion|percent"
    r"|cent|penn|nickel|dime|quarter|pair|hal[fv]|binary)",
    re.IGNORECASE,
)
_FACTORS = frozenset((3, 7, 12, 16, 24, 60, 100, 1000, 1024, 3600, 5280))  # between everyday units
_FLOAT_ERROR = Fraction(1, 10**14)
_NOTATION = re.compile(
    r"\\(?:times|cdot|div)\b|\\(?:left|right|quad)\b|\\[][(),;!\\]|\\(?=\$)|\$\$|&(?= ?=)"
    r"|(?<![\d)])\*\*|\*\*(?![\d(])"
)
_LATEX_SIGNS = {r"\times": "×", r"\cdot": "×", r"\div": "÷"}
_WRAPPED = re.compile(r"(\\(?:text|textbf|mathrm|mathbf|boxed)\{)([^{}]*)\}")
_FRACTION = re.compile(r"(\\[dt]?frac)\{([^{}]+)\}\{([^{}]+)\}")
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)

_AMOUNT = re.compile(rf"(?<![\w.,/])(?:(?P<number>{NUMBER})|(?:one|an?|each|every)(?= ))", re.IGNORECASE)
_SAME_AS = re.compile(r" +(?:=|equals|is(?: equal to| equivalent to)?|are|has|have|contains?) +")
_INSIDE = re.compile(r" +in +")
_THERE_ARE = re.compile(r"\bthere (?:are|is) +\Z", re.IGNORECASE)
_ENDS_CLAUSE = re.compile(r" *(?:[.,;:)\n](?! ?\d)|\Z)")
_PART_OF_AMOUNT = re.compile(r"\d[^.:;=\n]{0,16}\Z|\b(?:half|of|per|square|cubic) +\Z", re.IGNORECASE)
_BY_CUSTOM = re.compile(r"\b(?:work|business|school|shift|imperial|UK|British|nautical)", re.IGNORECASE)
_INEXACT = frozenset(("month", "year", "kilobyte", "megabyte", "gigabyte", "terabyte"))


@dataclass(frozen=True)
class FalseValue:
    start: int
    end: int
    true_value: str
    reason: str


def false_calculations(text: str) -> Iterator[FalseValue]:
    """Find each wrong result, also with units between the numbers, in LaTeX or on a later line."""
    plain = _without_notation(text)
    position = 0
    while found := _EQUATION.search(plain, position):
        position = found.start("result")  # which may open the next equation of a chain
        before = plain[max(0, found.start() - 80) : found.start()].rpartition("\n")[2]
        if found["name"] and not before.rstrip(" =").lower().endswith(found["name"].strip().lower()):
            continue
        if _TAIL.search(before) or _HEAD.match(plain, found.end()):
            continue
        terms = _terms(found["left"])
        if terms[0] == "1" and _RATE.search(before):
            continue
        value, stated = exact_value(" ".join(terms)), number_value(found["result"])
        if value is None or stated is None or _could_be_true(terms, found["result"]):
            continue
        equation, result_end = plain[found.start() : found.end() + 24], found.end() - found.start()
        if _changes_unit(equation, result_end, terms, value, stated):
            continue
        right = _written(value, found["result"])
        yield FalseValue(*found.span("result"), right, f"{' '.join(terms)} = {right}")


def false_conversions(text: str) -> Iterator[FalseValue]:
    """Find each wrong statement such as "3 km is 300 m" or "there are 50 minutes in an hour"."""
    plain = _without_notation(text)
    if _BY_CUSTOM.search(plain):
        return
    for first in _AMOUNT.finditer(plain):
        unit, end = unit_after(plain, first.end())
        before = plain[max(0, first.start() - 40) : first.start()]
        link = (_INSIDE if _THERE_ARE.search(before) else _SAME_AS).match(plain, end)
        if not (unit and link and (second := _AMOUNT.match(plain, link.end()))):
            continue
        other_unit, end = unit_after(plain, second.end())
        if unit == other_unit or not _ENDS_CLAUSE.match(plain, end) or _PART_OF_AMOUNT.search(before):
            continue
        sides = [(first, unit), (second, other_unit)]
        (given, source), (claimed, target) = sides[::-1] if link.re is _INSIDE else sides
        amount, stated = (number_value(side["number"] or "1") for side in (given, claimed))
        if amount is None or stated is None or not claimed["number"]:
            continue
        value = converted(float(amount), source, target)
        slack = 0.1 if {source, target} & _INEXACT else 0.01
        if value is None or abs(value - stated) <= max(
            slack * abs(value), float(_last_place(claimed[0])) / 2
        ):
            continue
        right = _written(Fraction(f"{value:.9g}"), claimed[0])
        yield FalseValue(*claimed.span(), right, f"{given[0]} {source} = {right} {target}")


def _without_notation(text: str) -> str:
    """Give the text at the same length, without Markdown and LaTeX, and with code blotted out."""
    text = _CODE.sub(lambda code: "_" * len(code[0]), text)
    text = _WRAPPED.sub(lambda found: f"{' ' * len(found[1])}{found[2]} ", text)
    text = _FRACTION.sub(lambda found: f"(({found[2]})/({found[3]}))".rjust(len(found[0])), text)
    return _NOTATION.sub(lambda found: _LATEX_SIGNS.get(found[0], "").ljust(len(found[0])), text)


def _terms(left: str) -> list[str]:
    """List the numbers, signs and brackets of an expression, without its words."""
    signs = list(_SIGNS)
    tokens = (token for token in _TOKEN.finditer(left) if token.lastindex)
    terms = [token["kept"] or signs[(token.lastindex or 0) - 2] for token in tokens]
    while terms[0] == "(" and terms.count("(") > terms.count(")"):  # it opens a remark
        del terms[0]
    return terms


def _could_be_true(terms: list[str], result: str) -> bool:
    """Allow for rounding, a dropped minus sign, a step's number before it, and working from left to right."""
    readings = [" ".join(terms[start:]) for start in range(0, len(terms) - 2, 2)]
    if "(" not in terms:
        readings.append(
            "(" * (len(terms) // 2 + 1) + "".join(f"{t})" if t not in _SIGNS else t for t in terms)
        )
        readings.append(re.sub(r"/ ([\d,]+ / [\d,]+)", r"/ (\1)", readings[0]))  # "3 / 1/4"
    stated = abs(number_value(result) or Fraction())
    values = (exact_value(reading) for reading in readings)
    slack = max(_last_place(result), stated * _FLOAT_ERROR) if "." in result else 1
    return any(value is not None and abs(abs(value) - stated) < slack for value in values)


def _changes_unit(
    equation: str, result_end: int, terms: list[str], value: Fraction, stated: Fraction
) -> bool:
    """Say whether a conversion may be hidden in the sum, as in "2 hours + 30 minutes = 150 minutes"."""
    if _SCALED.search(equation):
        return True
    units = {unit_after(equation, space.start())[0] for space in re.finditer(r"(?<=\d)|[ /]", equation)} - {
        ""
    }
    if factors := [
        factor for one in units for other in units - {one} if (factor := converted(1, one, other))
    ]:
        # In one product or quotient of two units, a conversion can only scale the result by their factor.
        is_scaled = len(units) == 2 and len(terms) == 3 and terms[1] in "*/"
        return not is_scaled or any(math.isclose(value * factor, stated, rel_tol=0.1) for factor in factors)
    is_measured = bool(unit_after(equation, result_end)[0]) or "$" in equation
    return is_measured and bool(value and stated) and max(value / stated, stated / value) in _FACTORS


def _last_place(written: str) -> Fraction:
    return Fraction(1, 10 ** len(written.partition(".")[2]))


def _written(value: Fraction, wrong: str) -> str:
    """Write a value in the style of the wrong one that it replaces."""
    places = next((count for count in range(7) if (value * 10**count).denominator == 1), None)
    if places is None:
        places = 2 if abs(value) >= 1 else 4
    places = max(places, len(wrong.partition(".")[2]) if value.denominator > 1 else 0)
    whole, part = divmod(round(abs(value) * 10**places), 10**places)
    digits = f"{whole:,}" if "," in wrong else str(whole)
    return ("-" if value < 0 else "") + digits + (f".{part:0{places}}" if places else "")
