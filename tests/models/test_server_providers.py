"""Refusals in the words that hosted providers use."""

import asyncio
import json

import pytest
from scripted_server import Response, ScriptedServer, error

from selfmend.chat import Message, Request
from selfmend.errors import SelfmendError, UnanswerableError
from selfmend.models.server import ServerModel

QUESTION = (Message("user", "1 + 1?"),)


def with_model(script, work):
    async def run(url):
        model = ServerModel("any", url)
        try:
            return await work(model)
        finally:
            await model.close()

    with ScriptedServer(script) as server:
        return asyncio.run(run(server.url)), server.bodies


def ask(script, **fields):
    return with_model(script, lambda model: model.generate(Request(QUESTION, **fields)))


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "The decoder prompt (length 5951) is longer than the maximum model length of 4096."),
        error(400, "Input prompt (5000 tokens) is too long and exceeds limit of 4096"),
        error(422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192."),
        error(400, "The input token count (34000) exceeds the maximum number of tokens allowed (32768)."),
        error(400, "Please reduce the length of the messages or completion."),
        Response({"error": {"message": "The response was filtered.", "code": "content_filter"}}, 400),
    ],
)
def test_one_prompt_that_cannot_be_answered_does_not_stop_a_run(refusal):
    with pytest.raises(UnanswerableError):
        ask(lambda _: refusal)


def test_a_limit_for_the_minute_is_waited_out_and_one_for_the_day_is_not():
    def exhausted(period):
        details = [{"violations": [{"quotaId": f"GenerateRequests{period}PerProject"}]}, {"retryDelay": "0s"}]
        body = [{"error": {"code": 429, "message": "You exceeded your current quota.", "details": details}}]
        return Response(json.dumps(body).encode(), 429)

    replies = iter([exhausted("PerMinute"), "2", exhausted("PerDay")])
    assert ask(lambda _: next(replies))[0].text == "2"
    with pytest.raises(SelfmendError, match="Add credit or quota"):
        ask(lambda _: next(replies))


def test_the_temperature_is_kept_where_it_cannot_go_with_top_p():
    both = error(400, "`temperature` and `top_p` cannot both be specified for this model.")
    _, bodies = ask(lambda body: both if {"temperature", "top_p"} <= body.keys() else "2", temperature=0.7)
    assert bodies[-1]["temperature"] == 0.7


def test_a_limit_that_reasoning_uses_up_is_a_cut_reply_and_no_fault_of_the_server():
    spent = error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    reply, _ = ask(lambda _: spent, max_tokens=9)
    assert (reply.text, reply.truncated, reply.completion_tokens) == ("", True, 9)
    why, _ = with_model(lambda _: spent, lambda model: model.why_no_prefill())
    assert "does not continue a prefill" in why
