"""Comparisons and negations: about numbers, or repeated from what the assistant was told."""

import re
from decimal import Decimal

from selfmend.tasks.problem import Claim
from selfmend.tasks.rules.view import View

_COMPARATIVES = (
    *(("greater", "less"), ("larger", "smaller"), ("bigger", "smaller"), ("higher", "lower"), (">", "<")),
    *(
        ("more", "less"),
        ("more", "fewer"),
        ("older", "younger"),
        ("longer", "shorter"),
        ("taller", "shorter"),
    ),
    *(("faster", "slower"), ("heavier", "lighter"), ("later", "earlier")),
)
_GREATER = {word for word, _ in _COMPARATIVES}
_OPPOSITE = {word: other for pair in reversed(_COMPARATIVES) for word, other in (pair, pair[::-1])}
_COMPARATIVE = "|".join(word for word in _OPPOSITE if word.isalpha())
_DENIALS = {
    **{verb: (f"{verb} not", f"{verb}n't") for verb in ("is", "are", "was", "were")},
    "can": ("cannot", "can't"),
    "will": ("will not", "won't"),
}
_TOGGLED = {denial: verb for verb, denials in _DENIALS.items() for denial in denials} | {
    verb: denials[0] for verb, denials in _DENIALS.items()
}

_AMOUNT = r"(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,9})?"
# A number that opens or closes a clause is no part of a longer expression.
_OPENS = r"(?:\A(?:[-*•] )?|[,:;] |\b(?i:since|because|as|so|that|but|the number) ) *[$€£]?"
_CLOSES = r"\$?(?= *(?:[.,;:](?!\d)|\Z|(?:and|so|which|we|the)\b))"
_NUMBERS_COMPARED = re.compile(
    rf"{_OPENS}(?P<left>{_AMOUNT})\$?(?: is (?P<word>{_COMPARATIVE}) than | ?(?P<sign>[<>]) ?)"
    rf"[$€£]?(?P<right>{_AMOUNT}){_CLOSES}"
)
_DIVISIBLE = re.compile(
    rf"{_OPENS}(?P<number>\d{{1,15}})\$? (?P<verb>is(?: not)?) "
    rf"(?:(?P<parity>even|odd)|(?:divisible by|a multiple of) \$?(?P<divisor>[1-9]\d{{0,8}})){_CLOSES}"
)
_TOLD_COMPARISON = re.compile(rf"\b\w+ \w+ (?P<word>{_COMPARATIVE}) (?:\w+ )?than \w+")
_VERB = re.compile(
    rf" ({'|'.join(sorted(_TOGGLED, key=len, reverse=True))})(?= ((?!not )\w+(?: \w+){{1,2}}))"
)
_SUBJECT = re.compile(r"\b\w+\Z")
_LONGEST_SUBJECT = 40


def comparison(sentence: str, view: View) -> Claim | None:
    if " than " not in sentence and "<" not in sentence and ">" not in sentence:
        return None
    for found in _NUMBERS_COMPARED.finditer(sentence):
        group = "word" if found["word"] else "sign"
        word, left, right = found[group], found["left"], found["right"]
        excess = Decimal(left.replace(",", "")) - Decimal(right.replace(",", ""))
        if excess and (excess > 0) == (word in _GREATER):
            conclusion = f"{left} is {word}" if found["word"] else f"{left} {word} {right}"
            evidence = f"{left} - {right} is {excess:f}, so {conclusion}"
            return Claim(*found.span(group), evidence, (_OPPOSITE[word],), rule="comparison")
    for found in _TOLD_COMPARISON.finditer(sentence):
        if source := view.who_states(found[0]):
            wrong = ("more" if found["word"] == "less" else _OPPOSITE[found["word"]],)
            return Claim(*found.span("word"), f'{source} says "{found[0]}"', wrong, rule="comparison")
    return None


def negation(sentence: str, view: View) -> Claim | None:
    if sentence.endswith("?"):
        return None
    may_divide = any(word in sentence for word in (" even", " odd", " divisible ", " multiple "))
    for found in _DIVISIBLE.finditer(sentence) if may_divide else ():
        divisor = int(found["divisor"] or 2)
        remainder = int(found["number"]) % divisor
        if ((remainder == 0) != (found["parity"] == "odd")) == (found["verb"] == "is"):
            evidence = f"{found['number']} divided by {divisor} leaves {remainder}"
            end = found.end("parity" if found["parity"] else "divisor")
            wrong = _TOGGLED[found["verb"]] + sentence[found.end("verb") : end]
            return Claim(found.start("verb"), end, evidence, (wrong,), rule="negation")
    for verb in _VERB.finditer(sentence):
        subject = _SUBJECT.search(sentence, max(0, verb.start() - _LONGEST_SUBJECT), verb.start())
        if subject and (source := view.who_states(phrase := f"{subject[0]} {verb[1]} {verb[2]}")):
            return Claim(*verb.span(1), f'{source} says "{phrase}"', (_TOGGLED[verb[1]],), rule="negation")
    return None
