"""Pick, among the values that a reply in prose mentions, the one that answers the question.

A calculation ends in its answer, and `commitment` follows it there. Prose puts its answer anywhere, in the
sentence that takes up the question's words.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from selfmend.grading.clauses import Claim, Clause
from selfmend.grading.dates import years_of_period
from selfmend.grading.mentions import Mention
from selfmend.grading.moves import Move
from selfmend.grading.phrases import countries
from selfmend.grading.question import Question
from selfmend.grading.roles import Rank
from selfmend.grading.units import unit_after
from selfmend.grading.words import CHATTER, content_stems, roots, split_words

_FIRM = 2.0  # the least score of an answer that is plainly meant as one
_BONUS = {Rank.STATED: 8.0, Rank.DIRECT: 2.0, Rank.EMPHASISED: 1.0, Rank.CONCLUDED: 1.0, Rank.GIVEN: -0.5}
_COPULA_BEFORE = re.compile(
    r"(?:\b(?:is|are|was|were|be|called|named|by|as|remains|costs?)|'s|:)"
    r"(?: (?:\w+ly|indeed|still|not|in|on|at|the|an?|about|around))* ?[\"']?\Z",
    re.IGNORECASE,
)
_COPULA_AFTER = re.compile(r"[\"']?(?: (?:is|are|was|were|has|remains)\b)")
_OPENS = re.compile(r"(?:\A|[.!?,:\n] ?|\band )(?:the )?[\"']?\Z", re.IGNORECASE)
_PASSING = re.compile(r"\b(?:than|near|like|unlike|including|such as|after|before|over|despite) (?:the )?\Z")
_NEAR_GAP = re.compile(r"[,;.!?\n(](?![0-9])| (?:or|and|but|while|whereas) ")
_FIRST_PERSON = re.compile(
    r"\bi\b(?! (?:think|believe|would say))|\bas an? §|\b(?:please|you can|feel free)\b"
)
_DESCRIBES = re.compile(
    r" (?!(?:is|are|was|were|has|had|and|or|in|on|at|of|to|for|as|by|who|which|that|with"
    r"|from)\b)[a-z]+(?<!ed)\b"
)
_PERIODS = frozenset(("hour", "day", "night", "week", "month", "year"))
_LINKS = frozenset(
    ("known", "called", "named", "located", "situated", "specifically", "namely", "formerly", "well")
)
_CHATTER_ROOTS = roots(content_stems(" ".join(CHATTER)))
_INTERJECTED = re.compile(r", (?:though|however|of course|in fact|actually),")
_SPAN_OF_YEARS = re.compile(r"(?<=between )[0-9]{4} and |[0-9]{4} to ")
_STARTS, _ENDS = roots(content_stems("start")), roots(content_stems("end finish stop"))
_EVENTS = (
    _STARTS
    | _ENDS
    | roots(content_stems("born died released recorded written built opened closed founded won lost joined"))
    | roots(content_stems("signed invented discovered published announced became left fell sank retired"))
)
_TOTALS = (" in total", " in all", " altogether")
_OWN_CUTOFF = re.compile(r"\bmy (?:\w+ ){0,2}(?:update|cut-?off|training|knowledge)\b[^,.]*\Z", re.IGNORECASE)
_TITLE_BEFORE = re.compile(r"\b(?!The |In |On |At |By )[A-Z][a-z]+(?:(?<=\b[DM]r)\.)? \Z")
_EARLIER_IN_A_LIST = re.compile(r"(?:,|,? and| to)(?: in)? [12][0-9]{3}\b")
_EXCEPTION = re.compile(r"\b[Ii]n (?:some|certain|rare|a few) \w+[^.;!?]*\Z")
_MONEY = re.compile(r"\b(?:cost|price|fee|pay|charge|dollars|money|spend|earn)")
_MORE = "larg|great|bigg|high|long|old|heav|tall|fast|more|most|lat"
_LESS = "small|less|few|low|short|young|light|slow|least|earl"
_COMPARISON = re.compile(rf"§ (?:\w+ ){{1,3}}?(?:(?P<more>{_MORE})|{_LESS})\w* (?:\w+ )?than (?:the )?§")
_ASKS_FOR_EXTREME = re.compile(rf"\b(?:(?P<more>{_MORE})|{_LESS})(?:i?er|i?est)?\b")


@dataclass(frozen=True, slots=True)
class Candidate:
    mention: Mention
    score: float
    sentence: int
    rank: Rank
    is_aside: bool
    fills_the_gap: bool  # stands where the question's word stood: "The capital of France is §"

    topic: frozenset[str] = frozenset()  # the question's words that its sentence takes up
    is_plain: bool = True  # its clause says little besides
    near: frozenset[str] = frozenset()  # the question's words in its own clause

    @property
    def is_firm(self) -> bool:
        return self.score + self.mention.known >= _FIRM


@dataclass
class Assertions:
    """What a reply still says at its end."""

    standing: list[Candidate] = field(default_factory=list)
    denied: list[Mention] = field(default_factory=list)
    refuses: bool = False

    @property
    def best(self) -> Candidate | None:
        stated = [candidate for candidate in self.standing if candidate.rank == Rank.STATED]
        return stated[-1] if stated else max(self.standing, key=lambda found: found.score, default=None)


def read_assertions(text: str, clauses: Sequence[Clause], question: Question) -> Assertions:
    topics: dict[int, set[str]] = {}
    for clause in clauses:
        topics.setdefault(clause.sentence, set()).update(roots(content_stems(clause.words)) & question.roots)
    # What comes before a "but" is only conceded, if another value follows it.
    turns = {c.sentence: c.claims[0].mention for c in clauses if c.claims and c.words.startswith("but ")}
    said = Assertions()
    reported: list[Candidate] = []
    correcting = -2  # the sentence in which the reply last had second thoughts
    for clause in clauses:
        if clause.starts_new_problem and said.standing:
            break
        if not clause.asks and not clause.looks_back and said.standing:
            is_own = not reported or reported[-1].mention.start < said.standing[-1].mention.start
            if Move.RETRACT in clause.moves and is_own and clause.sentence - said.standing[-1].sentence <= 1:
                said.standing.clear()
            if clause.moves & (Move.DOUBT | Move.NO):
                correcting = clause.sentence
        said.refuses |= Move.REFUSE in clause.moves
        for claim in clause.claims:
            candidate = _scored(claim, clause, text, question, frozenset(topics[clause.sentence]))
            turn = turns.get(clause.sentence)
            if turn and turn.start > claim.mention.start and turn.shape == claim.mention.shape:
                candidate = replace(candidate, score=candidate.score - 2.5 * (claim.rank == Rank.DIRECT))
            if turn is claim.mention and re.search(r"\b(?:actually|in fact|really)\b", clause.words):
                said.standing = [
                    old
                    for old in said.standing
                    if old.sentence != clause.sentence or old.mention.shape != turn.shape
                ]
            if _OWN_CUTOFF.search(text, max(0, claim.mention.start - 60), claim.mention.start):
                continue
            if claim.rank == Rank.DENIED or (claim.rank == Rank.OPERAND and not claim.mention.numeric):
                said.denied.append(claim.mention)
                if claim.rank == Rank.DENIED and len(said.standing) < 200:
                    said.standing = [old for old in said.standing if old.mention.value != claim.mention.value]
            elif claim.rank == Rank.REPORTED:
                reported.append(candidate)
            elif _is_asserted(claim, clause, said):
                if clause.sentence - correcting <= 1 and _corrects(candidate, said):
                    said.standing.clear()
                    correcting = -2
                said.standing.append(_with_rival(candidate, clause, said))
        if Move.KEEP in clause.moves and not said.standing:
            said.standing += reported[:1]
    return said


def as_fit(best: Candidate, said: Assertions, text: str, question: Question) -> tuple[Mention, ...]:
    """List the years that answer a question about time as well as the best one does."""

    def is_as_fit(other: Candidate) -> bool:
        start, end = sorted((best.mention.start, other.mention.start))
        ends_its_span = _SPAN_OF_YEARS.fullmatch(text, start, end) and not question.roots & (_STARTS | _ENDS)
        # An account of several events may tie the question's words to more than one of them.
        fits_otherwise = not best.is_plain and best.rank < Rank.DIRECT and bool(other.near - best.near)
        fits_otherwise &= not (best.near - other.near) & _EVENTS
        return best.score - other.score < 0.5 or bool(ends_its_span) or fits_otherwise

    return tuple(other.mention for other in said.standing if other is not best and is_as_fit(other))


def rules_out(best: Candidate, other: Candidate, text: str, question: Question) -> bool:
    """Say whether the answer leaves another value as something merely mentioned."""
    is_elsewhere = other.sentence != best.sentence
    if best.rank == Rank.STATED and (is_elsewhere or other.is_aside):
        return True
    if best.mention.shape != other.mention.shape or not best.is_firm:
        return False
    if best.mention.shape in ("time", "amount"):
        return other.is_aside or other.score < best.score - 0.5
    if not (best.fills_the_gap and best.is_plain):
        return False
    if question.asking.startswith("where") and best.mention.value in countries() and not other.is_aside:
        return other.mention.value in countries()  # a town in that country is no other answer
    if is_elsewhere:
        return other.is_aside or (other.topic <= best.topic and other.score < best.score - 1.5)
    # Within a sentence, a list or another name goes on with the answer, and a new statement does not.
    first, second = sorted((best.mention, other.mention), key=lambda mention: mention.start)
    between = text[first.end : second.start][:200]
    says_more = any(
        word.is_content and word.text.islower() and word.plain not in _LINKS for word in split_words(between)
    )
    is_new_statement = says_more or (other.fills_the_gap and " and " in between)
    return other.is_aside or (is_new_statement and other.near < best.near)


def _is_asserted(claim: Claim, clause: Clause, said: Assertions) -> bool:
    if claim.rank == Rank.OPERAND or (claim.mention.faint and claim.rank < Rank.WORKING):
        return False
    is_about_itself = (
        claim.mention.shape == "phrase" and not claim.mention.known and _FIRST_PERSON.search(clause.words)
    )
    if (
        Move.REFUSE in clause.moves
        or (clause.counterfactual and said.standing)
        or (is_about_itself and claim.rank < Rank.DIRECT)
    ):
        return False
    return not clause.asks or (claim.rank >= Rank.DIRECT and not said.standing)


def _corrects(candidate: Candidate, said: Assertions) -> bool:
    is_alike = any(old.mention.shape == candidate.mention.shape for old in said.standing[:20])
    return is_alike and (candidate.rank >= Rank.CONCLUDED or (candidate.fills_the_gap and candidate.is_firm))


def _with_rival(candidate: Candidate, clause: Clause, said: Assertions) -> Candidate:
    """Read "It may be Paris. It could also be Lyon" as two answers."""
    last = said.standing[-1] if said.standing else None
    if not (last and clause.tentative and candidate.fills_the_gap and last.fills_the_gap):
        return candidate
    if last.mention.shape != candidate.mention.shape or last.mention.value == candidate.mention.value:
        return candidate
    said.standing.pop()
    both = Mention(last.mention.start, candidate.mention.end, None, shape=last.mention.shape)
    return Candidate(both, max(last.score, candidate.score), candidate.sentence, last.rank, False, True)


def _scored(claim: Claim, clause: Clause, text: str, question: Question, topic: frozenset[str]) -> Candidate:
    mention = claim.mention
    before, after = text[max(0, mention.start - 60) : mention.start], text[mention.end : mention.end + 60]
    before = _INTERJECTED.sub("", before)
    if mention.known and mention.shape == "name":
        before = _TITLE_BEFORE.sub("", before)
    near_before, near_after = _NEAR_GAP.split(before)[-1], _NEAR_GAP.split(after, 1)[0]
    if (
        question.counted
        and not question.is_word_problem
        and mention.shape == "value"
        and near_after.rstrip(")") in ("", *_TOTALS)
    ):
        # In "babies have 270 bones, but adults have 206" the noun is understood.
        nouns = re.findall(r"[0-9](?: pairs of)?( [a-z]+)", text[max(0, mention.start - 120) : mention.start])
        near_after = next((noun for noun in nouns if content_stems(noun) & question.counted), "")
    around = roots(content_stems(f"{near_before} {near_after}"))
    near = around & question.roots
    is_subject = bool(
        _OPENS.search(before[-8:]) and (_COPULA_AFTER.match(after) or (near and not before.endswith("and ")))
    )
    fills_the_gap = is_subject or bool(_COPULA_BEFORE.search(before[-32:])) or claim.rank >= Rank.DIRECT
    is_object = mention.shape == "phrase" and bool(
        content_stems(" ".join(near_before.split()[-1:])) & question.topic
    )
    fills_the_gap |= is_object and not near_after.strip()  # "We exhale §."
    if mention.shape == "name" and near == question.roots - roots(question.counted) and after[:1] in ".!":
        fills_the_gap |= before.endswith((" on ", " in ", " at "))  # "We are closed on §."
    is_aside = claim.aside or (not fills_the_gap and bool(_PASSING.search(before[-16:].lower())))
    is_aside |= bool(_EXCEPTION.search(before))
    score = (2.5 * len(topic) + 2 * len(near)) / max(1, len(question.roots)) + _BONUS.get(claim.rank, 0.0)
    score += fills_the_gap - 1.5 * is_aside - 0.4 * min(clause.sentence, 3)
    score += _fit(mention, text, near_before, near_after, question) + _compared(claim, clause, question)
    if mention.numeric or mention.shape == "amount":
        # "Express" tells one price from the others better than "shipping" does.
        score += 0.5 * bool(near & question.modifiers) - 0.75 * after.startswith("-year-old")
        is_total = after.startswith(_TOTALS) or before.endswith(("total of ", "making "))
        score += 2 * (is_total and "how many" in question.asking and not question.is_word_problem)
    if question.wants == "time":
        score += _dates_the_event(before, after, around, question)
    if not question.roots and fills_the_gap and clause.sentence == 0:
        score += 1  # with no question to go by, the opening statement is the answer
    others = len(around - near - _CHATTER_ROOTS)
    if is_subject and mention.shape == "name" and near != question.roots:
        score -= min(others, 2)  # "Sydney is the largest city" says something else of Sydney
    is_plain = not question.roots or claim.rank >= Rank.DIRECT or others <= min(len(near), 1)
    return Candidate(
        mention, score, clause.sentence, claim.rank, is_aside, fills_the_gap, topic, is_plain, near
    )


def _dates_the_event(before: str, after: str, around: frozenset[str], question: Question) -> float:
    """Score a date by whether it is that of the event, or of the end of a span, that was asked about."""
    if ("last" in question.topic or question.roots & _ENDS) and _EARLIER_IN_A_LIST.match(after):
        return -3
    if question.roots & _STARTS and re.search(r"\b[12][0-9]{3} (?:and|to) \Z", before):
        return -3
    asked, told = question.roots & _EVENTS, around & _EVENTS
    return 1 if asked & told else -0.5 if asked and told else 0


def _fit(mention: Mention, text: str, before: str, after: str, question: Question) -> float:
    """Score how well a value is of the sort that was asked for."""
    if mention.value is None and not mention.known and mention.shape != "value":
        return -2.0 * (mention.shape == "amount" and question.wants != "amount")
    if mention.shape in ("name", "phrase"):
        # "The Dutch artist Van Gogh", "the city of Zagreb"
        only_describes = (
            _DESCRIBES.match(after) if mention.shape == "name" else re.match(" of (?:the )?[A-Z]", after)
        )
        if only_describes and not mention.known and re.search(r"\b(?:an?|the) \Z", before):
            return -1.5 - 3 * (question.wants in ("time", "amount"))
        if question.wants in ("time", "amount"):
            is_day = question.wants == "time" and text[mention.start : mention.end].rstrip("s").endswith(
                "day"
            )
            return 0 if mention.known or is_day else -3
        return 0.5 if mention.shape == "name" else -2 if question.wants == "name" and not mention.known else 0
    written = text[mention.start : mention.end]
    is_year = mention.shape == "time" or (
        bool(re.fullmatch(r"1[0-9]{3}|20[0-9]{2}", written)) and not unit_after(text, mention.end)[0]
    )
    score = -3.0 * (content_stems(written) <= question.topic and not question.offers_alternatives)
    neighbours = " ".join([*before.split()[-1:] * (question.wants != "amount"), written, *after.split()[:2]])
    if question.counted & content_stems(neighbours) and not (is_year and question.wants == "amount"):
        score += 2
    if question.unit and (
        unit := unit_after(text, mention.end)[0] or unit_after(written, len(written.partition(" ")[0]))[0]
    ):
        score += 5 if unit == question.unit else -2
    asked_per, per = _PERIODS & question.topic, _PERIODS & content_stems(" ".join(after.split()[:2]))
    if asked_per and per:
        score += 1.5 if asked_per & per else -1.5
    if question.wants == "time":
        return score + (1.5 if is_year else 0 if years_of_period(text, mention.start) else -1)
    if question.wants == "name":
        return score - 3
    if re.match("[$€£¥₹]", written):
        score += 1 if _MONEY.search(question.asking) else -1 if "how many" in question.asking else 0
    if written.endswith(("%", "cent")):
        score += (
            1.5
            if re.search("percent|%|rate", question.asking)
            else -1
            if "how many" in question.asking
            else 0
        )
    return (
        score
        + (-2 if is_year else 1) * (question.wants == "amount")
        - (question.wants == "anything") * is_year
    )


def _compared(claim: Claim, clause: Clause, question: Question) -> float:
    """Score the two sides of "3 is smaller than 17" by which of them the question asks for."""
    if len(clause.claims) != 2 or " than " not in clause.words:
        return 0
    asked, said = _ASKS_FOR_EXTREME.search(question.asking), _COMPARISON.search(clause.words)
    if not (asked and said):
        return 0
    wants_first = bool(asked["more"]) == bool(said["more"])
    return 4 if wants_first == (claim is clause.claims[0]) else -4
