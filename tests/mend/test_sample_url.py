"""`mend --sample-url`: lessons come from a server, and every figure from the local model."""

import pytest
from scripted_server import ScriptedServer, completion
from scripted_shop import assistant, rows

from selfmend import api
from selfmend.chat import Message
from selfmend.errors import SelfmendError
from selfmend.mend.anchored.own_answers import stored_own_answers
from selfmend.mend.config import MendSettings
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.runs.folder import RunFolder

QUICK = {"data": rows(8), "train_tokens": 400, "max_tokens": 2, "limit": 1, "brief": True}


def test_only_the_lessons_come_from_the_server_and_another_template_is_noticed(tiny_model, tmp_path):
    renderer = Checkpoint.find(str(tiny_model())).load_renderer(thinking=False)
    extra_tokens = {}

    def script(body):
        messages = [Message(turn["role"], turn["content"]) for turn in body["messages"]]
        count = len(renderer.encode(renderer.prompt(messages)))
        if len(messages) > 1 and not extra_tokens:  # a follow-up, which comes after all first replies
            extra_tokens[count] = 7
            count += 7
        return completion(f"Served. {assistant(body['messages'])}", usage=(count, 2))

    with ScriptedServer(script) as server:
        served = {"sample_url": f"{server.url}?key=hidden-word", "sample_model": "fast"}
        result = api.mend(tiny_model(), out=tmp_path, **served, **QUICK)
    assert result.complete
    assert {body["model"] for body in server.bodies} == {"fast"}
    run = RunFolder.read(tmp_path)
    assert {own.reply[:7] for own in stored_own_answers(run)} == {"Served."}
    assert {each.arm for each in run.samples.entries if "Served." in each.reply.text} == {"sampling"}
    notes = " ".join(event.note for event in run.events.entries)
    ((own, extra),) = extra_tokens.items()
    assert f"counted {own + extra} tokens in a prompt that has {own} here" in notes
    assert not any(b"hidden-word" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "options",
    [
        {"sample_model": "fast"},
        {"sample_url": "http://server.test/v1", "task": "conversions"},
        {"sample_url": "http://server.test/v1", "base_url": "http://server.test/v1"},
    ],
)
def test_it_is_refused_where_it_would_do_nothing(options):
    with pytest.raises(SelfmendError, match="--sample-url"):
        MendSettings.given({"model": "any", **options})
