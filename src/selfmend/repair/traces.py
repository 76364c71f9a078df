"""Keep the replies that `inline` brought to a right end, as records to train on."""

from collections.abc import Iterator

from selfmend.chat import Message
from selfmend.data.chats import Chat, Record
from selfmend.data.record_format import chat_fields, json_line
from selfmend.files.writing import write_whole
from selfmend.models.turns import tool_specifications
from selfmend.repair.findings import Arm, Marked
from selfmend.runs.folder import RunFolder
from selfmend.trace import Span, parse

RECORDS = "records.jsonl"
_OWN_ERROR = "own"  # in the place of the rule that planted it


def save_traces(run: RunFolder, arm: Arm) -> list[str]:
    """Write the records, and return a note on them. With no retraction there is nothing to learn."""
    records = list(_records(arm))
    retracting = sum(bool(chat.record and chat.record.errors) for chat in records)
    if not retracting:
        (run.path / RECORDS).unlink(missing_ok=True)  # another grader may have found some
        return []
    write_whole(run.path / RECORDS, "".join(json_line(chat_fields(chat)) for chat in records))
    return [
        f"{RECORDS} holds the {len(records)} replies of inline that ended right, {retracting} of them after "
        "a retraction. `mend` and `train` take it as --data, and keep the wrong steps out of the loss."
    ]


def _records(arm: Arm) -> Iterator[Chat]:
    """Right replies with no retraction are kept too, or a model would learn to flag every step."""
    for marked in arm:
        if marked.grade.correct and not (marked.reply.truncated or marked.reply.tool_calls):
            record = _record(marked)
            # A reply that holds markup of its own does not strip back to what was graded.
            if record.clean().messages[-1].content.split() == marked.reply.text.split():
                yield record


def _record(marked: Marked) -> Chat:
    asked, trace = marked.ending.messages, parse(marked.ending.trace or marked.reply.text)
    earlier = [index for index, message in enumerate(asked) if message.role == "assistant"]
    spans = [Span("step", 0, len(asked[index].content), 0.0, message=index) for index in earlier]
    for span in trace.spans:
        retracts = None if span.retracts is None else span.retracts + len(earlier)
        weight = float(span.kind != "mistake")
        spans.append(Span(span.kind, span.start, span.end, weight, retracts, len(asked)))
    errors = tuple(_OWN_ERROR for span in spans if span.kind == "mistake")
    return Chat(
        marked.problem.id,
        f"problem {marked.problem.id}",
        (*asked, Message("assistant", trace.text)),
        tuple(tool_specifications(marked.problem.tools)),
        extras={index: {"weight": 0} for index in earlier},
        record=Record("insec", tuple(spans), errors),
    )
