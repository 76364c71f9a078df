"""Transcripts as the data that the page's script shows, a few at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence

from selfmend.chat import Message
from selfmend.report.text import printable
from selfmend.runs.findings import Transcript
from selfmend.trace import close_cut_markup, parse

# Room for about 20,000 short transcripts, in a page that still opens within seconds and can be mailed.
CHARACTER_BUDGET = 12_000_000
_FIELD_CHARACTERS = 300  # what a transcript costs besides its text

Piece = tuple[str, str, bool]  # the kind of span ("" between spans), its text, and whether it was given


def select(transcripts: Sequence[Transcript]) -> tuple[list[Transcript], int | None]:
    """The transcripts that fit, and the cap per arm, condition and outcome if there had to be one.

    Capping each group alike keeps every example of a rare outcome.
    """
    seen: Counter[tuple[str, str, tuple[str, ...]]] = Counter()
    cost_by_rank: Counter[int] = Counter()
    ranks = []
    for transcript in transcripts:
        group = (transcript.arm, transcript.condition, tuple(transcript.outcomes))
        ranks.append(seen[group])
        cost_by_rank[seen[group]] += _size(transcript)
        seen[group] += 1
    spent = cost_by_rank[0]
    for cap in range(1, len(cost_by_rank)):
        spent += cost_by_rank[cap]
        if spent > CHARACTER_BUDGET:
            return [each for each, rank in zip(transcripts, ranks, strict=True) if rank < cap], cap
    return list(transcripts), None


def as_data(transcript: Transcript) -> dict[str, object]:
    last = len(transcript.messages) - 1
    return {
        "problem": printable(transcript.problem),
        "arm": printable(transcript.arm),
        "condition": printable(transcript.condition),
        "outcomes": [printable(outcome) for outcome in dict.fromkeys(transcript.outcomes)],
        "messages": [
            (message.role, pieces(message, transcript.prefill_length if index == last else 0))
            for index, message in enumerate(transcript.messages)
        ],
        "gold": printable(transcript.gold),
        "extracted": None if transcript.extracted is None else printable(transcript.extracted),
        "correct": transcript.correct,
        "truncated": transcript.truncated,
        "reasoning": printable(transcript.reasoning),
        "isEpisode": transcript.is_episode,
    }


def pieces(message: Message, given: int) -> list[Piece]:
    """The message, cut at every span and where the prefill ends.

    The cutting is done here because JavaScript counts characters differently.
    """
    found: list[Piece] = []
    for kind, start, end in _stretches(message):
        split = min(max(given, start), end)
        for left, right, was_given in ((start, split, True), (split, end, False)):
            if text := message.content[left:right]:
                found.append((kind, printable(text), was_given))
    return found


def _stretches(message: Message) -> Iterator[tuple[str, int, int]]:
    position = 0
    if message.role == "assistant":
        for span in parse(close_cut_markup(message.content)).spans:
            yield "", position, span.start
            yield span.kind, span.start, span.end
            position = span.end
    yield "", position, len(message.content)


def _size(transcript: Transcript) -> int:
    said = sum(len(message.content) for message in transcript.messages)
    return _FIELD_CHARACTERS + said + len(transcript.reasoning) + len(transcript.gold)
