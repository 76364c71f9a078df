"""Written numbers and their exact values."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_PARTS = "third fourth fifth sixth seventh eighth ninth tenth"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES["trillion"] = 10**12
_DENOMINATORS = {"half": 2, "halve": 2, "quarter": 4} | {word: n for n, word in enumerate(_PARTS.split(), 3)}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
# Longer literals and larger exponents are left as text: building their value could take minutes.
_MAX_LENGTH = 1000
_MAX_EXPONENT = 1000

_DECIMAL = r"(?:(?:[0-9]{1,3}(?:,[0-9]{3})++(?![0-9])|[0-9]++)(?:\.[0-9]++)?|(?<![\w.])\.[0-9]++)"
_SPACED = r"[0-9]{1,3}(?: [0-9]{3}){1,6}(?![0-9/]|,[0-9])"
_EXPONENT = r"(?:\^(?:[-+]?[0-9]++|\{[-+]?[0-9]++\}|\([-+]?[0-9]++\))|⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]++)"
_VULGAR = "[¼-¾⅐-⅞]"
_LATEX_PART = rf"(?:\{{ ?-?{_DECIMAL} ?\}}|[0-9])"
_FRACTION = rf"\\[dtc]?frac ?{_LATEX_PART} ?{_LATEX_PART}"
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
_UNDER_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{'|'.join(_SMALL.split()[1:10])})\b)?|"
_UNDER_100 += rf"{_SMALL.replace(' ', '|')})\b"
_SPELLED = (
    rf"\b(?:{_UNDER_100}|a(?= {_SCALE}))(?:[- ]{_SCALE}(?:(?:,| and)? {_UNDER_100})?){{0,8}}"
    rf"(?: point(?: (?:{'|'.join(_SMALL.split()[:10])})\b){{1,12}})?"
)
_PART = rf"(?:{'|'.join(_DENOMINATORS)})s?\b"
# "Three quarters" can be coins, so with a space it is a fraction only where no noun could be meant.
_SPELLED_FRACTION = rf"\b(?:an?|{_UNDER_100})(?:-{_PART}| (?!quarters (?!of)){_PART})"
_CURRENCY = "[$€£¥₹]"
NUMBER = re.compile(
    rf"(?P<sign>(?<![\w)%}}])(?<![0-9)] )-(?={_CURRENCY}?[0-9.\\])|\bnegative |(?<![0-9] )\bminus )?"
    rf"(?:(?P<currency>{_CURRENCY}) ?(?P<late_sign>-)?)?"
    rf"(?:(?:(?P<whole>[0-9]++)(?: and | |-)?)??(?P<part>{_FRACTION}|{_VULGAR})"
    rf"|(?P<mixed_whole>[0-9]++)(?: and | )(?P<mixed>[0-9]{{1,2}}/[0-9]{{1,3}})(?![0-9])"
    rf"|(?P<ratio>{_DECIMAL} ?/ ?{_DECIMAL})(?! ?/ ?[0-9])"
    rf"|(?P<base>{_SPACED}|{_DECIMAL})"
    rf"(?:(?P<ten>e[-+]?[0-9]++| ?(?:[x×*·]|\\times|\\cdot) ?10{_EXPONENT})|(?P<power>{_EXPONENT}))?"
    rf"|(?P<spelled_part>{_SPELLED_FRACTION}|\bhalf\b)|(?P<spelled>{_SPELLED}))"
    rf"(?: and (?P<extra>{_SPELLED_FRACTION}))?"
    rf"(?: (?:an? )?(?P<scale>{_SCALE})|(?(currency)(?P<suffix>[kmb])\b|(?P<kilo>k)\b))?"
    r"(?P<percent> ?%| per ?cent\b)?",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Quantity:
    value: Fraction
    percent: bool = False

    def matches(self, other: "Quantity") -> bool:
        """15% matches both 15 and 0.15, since a gold answer rarely says which it means."""
        if _close(self.value, other.value):
            return True
        return self.percent != other.percent and _close(self._share(), other._share())

    def _share(self) -> Fraction:
        return self.value / 100 if self.percent else self.value


def _close(a: Fraction, b: Fraction) -> bool:
    if a == b or a.denominator == b.denominator == 1:
        return a == b
    if _terminates(a) != _terminates(b):  # a decimal can only ever be near a third
        return abs(a - b) < min(Fraction(1, 10**6), abs(a) / 10**5)
    return abs(a - b) < min(Fraction(1, 10**9), abs(a) / 10**14)  # the noise of float arithmetic


def _terminates(value: Fraction) -> bool:
    return pow(10, value.denominator.bit_length(), value.denominator) == 0


def parse_quantity(text: str) -> Quantity | None:
    """The value of a text that is one number and nothing else."""
    match = NUMBER.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if match is None:
        return None
    try:
        value = _magnitude(match)
    except (ZeroDivisionError, OverflowError):
        return None
    if match["extra"]:
        value += _spelled_fraction(match["extra"])
    if match["scale"]:
        value *= _SCALES[match["scale"].lower()]
    if suffix := match["suffix"] or match["kilo"]:
        value *= 1000 ** (1 + "kmb".index(suffix.lower()))
    return Quantity(-value if match["sign"] or match["late_sign"] else value, bool(match["percent"]))


def _magnitude(match: re.Match[str]) -> Fraction:
    if fraction := match["part"] or match["mixed"] or match["ratio"]:
        return int(match["whole"] or match["mixed_whole"] or 0) + _fraction(fraction)
    if match["spelled_part"]:
        return _spelled_fraction(match["spelled_part"])
    if match["spelled"]:
        return _spelled(match["spelled"])
    base = _decimal(match["base"])
    if match["ten"]:
        return base * Fraction(10) ** _exponent(re.sub("^(?:[eE]|.*?10)", "", match["ten"]))
    return base ** _exponent(match["power"]) if match["power"] else base


def _exponent(text: str) -> int:
    exponent = int(text.translate(_SUPERSCRIPTS).strip("^{}()"))
    if abs(exponent) > _MAX_EXPONENT:
        raise OverflowError
    return exponent


def _decimal(text: str) -> Fraction:
    return Fraction(re.sub("[, {}]", "", text))


def _fraction(text: str) -> Fraction:
    if len(text) == 1:
        return Fraction(unicodedata.numeric(text)).limit_denominator(10)
    top, bottom = text.split("/") if "/" in text else re.findall(_LATEX_PART, text)
    return _decimal(top) / _decimal(bottom)


def _spelled_fraction(text: str) -> Fraction:
    *count, part = re.split("[- ]", text.lower())
    return (_spelled(" ".join(count)) if count else Fraction(1)) / _DENOMINATORS[part.rstrip("s")]


def _spelled(text: str) -> Fraction:
    whole, _, decimals = text.lower().partition(" point ")
    total = group = 0
    for word in re.findall("[a-z]+", whole):
        if word in ("hundred", "dozen"):
            group *= _SCALES[word]
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        elif word != "and":
            group += _WORDS.get(word, 1)  # "a" counts as one
    return total + group + Fraction("0." + "".join(str(_WORDS[word]) for word in decimals.split()) + "0")
