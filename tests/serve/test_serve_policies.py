import openai
import pytest
from scripted_server import ScriptedServer, completion, error, prefill_of
from serving import CALL, CLEAN, MESSAGES, TOOLS, TRACE, create, gathered, served

from selfmend.errors import SelfmendError
from selfmend.repair.catalogue import Options
from selfmend.repair.upturn import Scores, Upturn

POLICIES = ["none", "vote", "wait", "reflect", "repeat", "backtrack"]
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
RICH = [
    {"role": "developer", "content": "Be brief."},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "6"},
    {"role": "user", "name": "ann", "content": [{"type": "text", "text": "What is 2 + 4?"}, PICTURE]},
]


@pytest.mark.parametrize("policy", POLICIES)
def test_every_request_of_a_policy_has_the_clients_fields_and_all_are_counted(policy):
    def script(body):
        if "novel" not in body:
            return "The test of the prefill."
        return completion(" Surely." if prefill_of(body) else TRACE, usage=(10, 3))

    with ScriptedServer(script) as upstream, served(base_url=upstream.url, policy=policy) as client:
        upstream.bodies.clear()
        reply = create(client, messages=RICH, tools=TOOLS, top_p=0.5, extra_body={"novel": [1]})
    for body in upstream.bodies:
        assert (body["messages"][:4], body["tools"], body["novel"], body["top_p"]) == (RICH, TOOLS, [1], 0.5)
    count = {"none": 1, "vote": 5}.get(policy, 2)
    assert len(upstream.bodies) == count
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (10 * count, 3 * count)
    continued = {"wait": f"{CLEAN} Wait, Surely.", "backtrack": "Let me add. Surely."}
    assert reply.choices[0].message.content == continued.get(policy, CLEAN)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_tool_call_passes_through_every_policy(policy):
    call = completion(None, finish="tool_calls", tool_calls=[CALL | {"signature": "abc"}])
    with (
        ScriptedServer(lambda body: call if "tools" in body else "Test.") as upstream,
        served(base_url=upstream.url, policy=policy) as client,
    ):
        upstream.bodies.clear()
        whole, streamed = (ask(client, tools=TOOLS).choices[0] for ask in (create, gathered))
    assert whole.to_dict() == call.payload["choices"][0]
    made = streamed.message.tool_calls[0]
    assert (made.function.arguments, made.signature) == (CALL["function"]["arguments"], "abc")
    assert (streamed.finish_reason, len(upstream.bodies)) == ("tool_calls", 2)


def test_the_reply_that_wins_a_vote_keeps_its_own_fields_in_a_stream():
    def script(body):
        sampled = "temperature" in body
        text = r"It is \boxed{\frac{1}{2}}." if sampled else r"It is \boxed{\sqrt{2}}."
        reply = completion(text, usage=(10, 3), reasoning_content=f"sampled: {sampled}")
        reply.payload["usage"] |= {"total_tokens": 13, "prompt_tokens_details": {"cached_tokens": 4}}
        return reply

    with ScriptedServer(script) as upstream, served(base_url=upstream.url, policy="vote", votes=3) as client:
        reply = gathered(client, n=2, seed=7, stream_options={"include_usage": True})
    assert [choice.message.reasoning_content for choice in reply.choices] == ["sampled: True"] * 2
    assert (reply.usage.total_tokens, reply.usage.prompt_tokens_details.cached_tokens) == (78, 24)
    assert len({body["seed"] for body in upstream.bodies}) == 6
    assert not any(body.keys() & {"n", "stream", "stream_options"} for body in upstream.bodies)


def test_a_server_that_refuses_a_temperature_can_still_vote():
    def script(body):
        return error(400, "Unsupported value: 'temperature'") if "temperature" in body else "It is 6."

    with ScriptedServer(script) as upstream, served(base_url=upstream.url, policy="vote") as client:
        assert create(client).choices[0].message.content == "It is 6."
        with pytest.raises(openai.BadRequestError, match="temperature"):
            create(client, temperature=0.5)


def test_a_users_own_policy_and_its_failures():
    async def shout(chat):
        if chat.question == "fail":
            raise ValueError("no luck")
        return (await chat.first()).text.upper()

    with ScriptedServer(lambda _: "six") as upstream, served(base_url=upstream.url, policy=shout) as client:
        with pytest.raises(openai.InternalServerError, match="no luck"):
            create(client, messages=[{"role": "user", "content": "fail"}])
        assert create(client, messages=MESSAGES).choices[0].message.content == "SIX"


def test_a_policy_that_continues_replies_refuses_what_it_cannot_keep():
    with (
        ScriptedServer(lambda _: "Six.", continues=False) as upstream,
        pytest.raises(SelfmendError, match="wait policy needs a prefill"),
        served(base_url=upstream.url, policy="wait"),
    ):
        pass
    with (
        ScriptedServer(lambda _: "{}") as upstream,
        served(base_url=upstream.url, policy="wait") as client,
        pytest.raises(openai.BadRequestError, match="response_format"),
    ):
        create(client, response_format={"type": "json_object"})


def test_a_prefill_sent_as_raw_text_has_the_clients_fields_too(tmp_path):
    template = tmp_path / "chat.jinja"
    template.write_text(
        "{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}<|end|>{% endfor %}<|assistant|>\n\n"
    )

    def script(body):
        if "prompt" not in body:
            return "Six."
        return " yes." if "novel" in body else "Test."

    with (
        ScriptedServer(script, continues=False) as upstream,
        served(base_url=upstream.url, policy="wait", template=str(template)) as client,
    ):
        assert create(client, extra_body={"novel": 1}).choices[0].message.content == "Six. Wait, yes."
        assert upstream.bodies[-1]["prompt"].endswith("Six. Wait,")
        with pytest.raises(openai.BadRequestError, match="no tools"):
            create(client, tools=TOOLS)


def test_upturn_adds_its_turn_and_counts_what_the_encoder_read(monkeypatch):
    async def score(question, text):
        return Scores(right=0.1, best_cut=len("Add."), tokens=100)

    def script(body):
        repaired = "Resolve." in str(body["messages"])
        return completion("The answer is 6." if repaired else "Add. The answer is 5.", usage=(10, 3))

    monkeypatch.setattr(Options, "upturn", Upturn(score, "Resolve.", 0.4, 1))
    added = {
        "upturn": [*RICH, {"role": "assistant", "content": "Add."}, {"role": "user", "content": "Resolve."}],
        "upturn-restart": [
            *RICH[:3],
            RICH[3] | {"content": [*RICH[3]["content"], {"type": "text", "text": "\n\nResolve."}]},
        ],
    }
    for policy, messages in added.items():
        with ScriptedServer(script) as upstream, served(base_url=upstream.url, policy=policy) as client:
            reply = create(client, messages=RICH)
        assert upstream.bodies[1]["messages"] == messages
        assert (reply.choices[0].message.content, reply.usage.prompt_tokens) == ("The answer is 6.", 120)


def test_the_first_reply_stands_when_only_the_policys_request_is_too_long():
    def script(body):
        fits = len(body["messages"]) == 1
        return "It is 6." if fits else error(400, "This model's maximum context length is 9 tokens.")

    with ScriptedServer(script) as upstream, served(base_url=upstream.url, policy="reflect") as client:
        assert create(client).choices[0].message.content == "It is 6."
        with pytest.raises(openai.BadRequestError, match="context length"):
            create(client, messages=MESSAGES * 2)


def test_a_head_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setattr("selfmend.extras.find_spec", lambda name: name != "torch")
    with pytest.raises(SelfmendError, match=r"\[local\] extra"), served(policy="upturn", head="runs/repair"):
        pass
