"""The prefill test, against each way in which servers treat a trailing assistant message."""

import asyncio
import json

import pytest
from scripted_server import ScriptedServer, completion, count_tokens, error, prefill_of, render

from selfmend.chat import Message, Request
from selfmend.errors import SelfmendError
from selfmend.models.server import ServerModel
from selfmend.models.server_template import find_template

QUESTION = (Message("user", "1 + 1?"),)
PREFILLED = Request(QUESTION, "It is 3.")
ANSWERS = {
    "Count": "1, 2, 3, 4, 5, 6, 7",
    "alphabet": "A, B, C, D, E, F, G",
    "Repeat": "The quick brown fox jumps over the lazy dog.",
}
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>\n{{ m.content | trim }}<|end|>{% endfor %}"
    "<|assistant|>{{ '\\n' }}{% if enable_thinking %}<think>{% endif %}"
)
USAGE = {
    "none": lambda body, continues: None,
    "constant": lambda body, continues: (10, 5),
    "words": lambda body, continues: (sum(len(turn["content"].split()) for turn in body["messages"]), 5),
    "json": lambda body, continues: (len(json.dumps(body["messages"])) // 4, 5),
    "exact": lambda body, continues: (count_tokens(render(body, continues=continues)), 5),
}


def answer(body):
    return next((text for cue, text in ANSWERS.items() if cue in render(body)), "I do not know that one.")


def rest(body):
    return answer(body).removeprefix(prefill_of(body))


CONTINUING = {
    "knows the answers": rest,
    "knows only counting": lambda body: rest(body) if "Count" in render(body) else "No idea.",
    "knows no answer": lambda body: "I do not know that one.".removeprefix(prefill_of(body)),
    "rambles on": lambda body: " and so on." if prefill_of(body) else "Hello.",
    "echoes": lambda body: prefill_of(body) + "Done.",
}
IGNORING = {
    "restarts": answer,
    "constant": lambda body: "The answer is 2.",
    "constant in lower case": lambda body: " yes yes yes yes",
    "constant that fits": lambda body: "5, 6, 7",
    "silent": lambda body: "",
    "parrots": lambda body: body["messages"][-1]["content"],
    "remarks on it": lambda body: "That looks unfinished." if prefill_of(body) else answer(body),
    "sometimes goes on": lambda body: rest(body) if "Count" in render(body) else answer(body),
}


def serve(script, usage, *, continues):
    return ScriptedServer(lambda body: completion(script(body), usage=USAGE[usage](body, continues)))


def run(model, call):
    async def closing():
        try:
            return await call
        finally:
            await model.close()

    return asyncio.run(closing())


def why(server, **options):
    model = ServerModel("m", server.url, **options)
    return run(model, model.why_no_prefill())


@pytest.fixture
def folder(tmp_path):
    config = {"chat_template": TEMPLATE, "bos_token": {"content": "<|bos|>"}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    return tmp_path


@pytest.mark.parametrize("usage", USAGE)
@pytest.mark.parametrize("kind", CONTINUING)
def test_a_server_that_continues_is_accepted(kind, usage):
    with serve(CONTINUING[kind], usage, continues=True) as server:
        assert why(server) is None


@pytest.mark.parametrize("usage", USAGE)
@pytest.mark.parametrize("kind", IGNORING)
def test_a_server_that_ignores_is_refused(kind, usage):
    with serve(IGNORING[kind], usage, continues=False) as server:
        assert "prefill" in why(server)


def test_a_model_that_goes_on_in_a_new_turn_is_given_away_by_the_counts():
    with ScriptedServer(rest, continues=False) as server:
        assert "markup" in why(server)
        model = ServerModel("m", server.url)
        with pytest.raises(SelfmendError, match=r"prefill.*--template"):
            run(model, model.generate(PREFILLED))


def test_a_continuation_filed_under_reasoning_is_refused():
    def script(body):
        return completion(None, reasoning=rest(body), usage=USAGE["exact"](body, True))

    with ScriptedServer(script) as server:
        assert "reasoning" in why(server)


def test_the_test_runs_once():
    async def many(model):
        return await asyncio.gather(*(model.generate(PREFILLED) for _ in range(5)))

    with ScriptedServer(rest) as server:
        why(server)
        once = len(server.bodies)
        model = ServerModel("m", server.url)
        run(model, many(model))
    assert len(server.bodies) == 2 * once + 5


@pytest.mark.parametrize("takes_pair", [True, False])
def test_the_pair_is_sent_where_it_is_accepted(takes_pair):
    def script(body):
        paired = body.get("continue_final_message") and body.get("add_generation_prompt") is False
        return error(422, "Unexpected fields") if paired and not takes_pair else rest(body)

    with ScriptedServer(script) as server:
        model = ServerModel("m", server.url)
        run(model, model.generate(PREFILLED))
    assert ("continue_final_message" in server.bodies[-1]) == takes_pair


@pytest.mark.parametrize("echoes", [True, False])
def test_an_echo_is_stripped_and_a_repetition_is_kept(echoes):
    with ScriptedServer(lambda body: prefill_of(body) * echoes + "It is 3.") as server:
        model = ServerModel("m", server.url)
        assert run(model, model.generate(PREFILLED)).text == "It is 3."


@pytest.mark.parametrize(("nulls", "text"), [(2, " No, 2."), (99, "")])
def test_null_after_a_prefill_is_an_empty_reply_only_if_it_repeats(nulls, text):
    left = [completion(None)] * nulls

    def script(body):
        return left.pop() if left and prefill_of(body) == PREFILLED.prefill else " No, 2."

    with ScriptedServer(script) as server:
        model = ServerModel("m", server.url)
        assert run(model, model.generate(PREFILLED)).text == text


@pytest.mark.parametrize("trims", [True, False])
def test_trailing_white_space_is_kept_or_its_loss_noted(trims):
    def script(body):
        prompt = render(body).rstrip() if trims and prefill_of(body) else render(body)
        return completion("Done.", usage=(count_tokens(prompt), 2))

    with ScriptedServer(script) as server:
        model = ServerModel("m", server.url)
        run(model, model.generate(Request(QUESTION, "It is 3.\n\n")))
    assert prefill_of(server.bodies[-1]).endswith("\n\n") != trims
    assert any("trimmed" in note for note in model.notes) == trims


@pytest.mark.parametrize("prefill", ["It is ", "It is 3.\n\n", "<think>\nadd\n</think>\n1 + 1 ="])
@pytest.mark.parametrize("adds_bos", [True, False])
def test_raw_completions_get_the_exact_prefill_and_one_bos(folder, prefill, adds_bos):
    def script(body):
        return completion("2", usage=(count_tokens(render(body, continues=False)) + adds_bos, 1))

    with ScriptedServer(script) as server:
        model = ServerModel(str(folder), server.url)
        assert run(model, model.generate(Request(QUESTION, prefill))).text == "2"
    bos = "" if adds_bos else "<|bos|>"
    assert server.bodies[-1]["prompt"] == f"{bos}<|user|>\n1 + 1?<|end|><|assistant|>\n{prefill}"
    assert server.bodies[-1]["add_special_tokens"] is False
    assert any("/completions" in note for note in model.notes)


def test_a_think_block_opened_by_the_template_is_not_the_answer(folder):
    with ScriptedServer(lambda body: " or maybe 2", continues=False) as server:
        model = ServerModel("m", server.url, template=str(folder), thinking=True)
        reply = run(model, model.generate(PREFILLED))
    assert (reply.text, reply.reasoning) == ("", "or maybe 2")


@pytest.mark.parametrize("counts", [True, False])
def test_a_server_that_wraps_raw_prompts_is_refused(folder, counts):
    def script(body):
        usage = (count_tokens(render(body, continues=False)) + 9, 1)
        return completion(answer(body), usage=usage if counts else None)

    with ScriptedServer(script) as server:
        assert ("wraps" if counts else "again") in why(server, template=str(folder))


def test_a_server_without_raw_completions_is_refused(folder):
    with ScriptedServer(lambda body: error(404) if "prompt" in body else "2", continues=False) as server:
        assert "HTTP 404" in why(server, template=str(folder))


def test_score_sums_the_echoed_continuation(folder):
    def script(body):
        if not body.get("echo"):
            return "2"
        response = completion(body["prompt"] + "!")
        tokens = ["<s>", body["prompt"].removesuffix(" No, 2"), " No,", " 2", "!"]
        logprobs = {"tokens": tokens, "token_logprobs": [None, -9, -1.5, -0.25, -7]}
        response.payload["choices"][0]["logprobs"] = logprobs
        return response

    with ScriptedServer(script) as server:
        model = ServerModel(str(folder), server.url)
        assert run(model, model.score(PREFILLED, " No, 2")) == -1.75
    with ScriptedServer(lambda body: "2") as server:
        model = ServerModel(str(folder), server.url)
        with pytest.raises(SelfmendError, match="logprobs"):
            run(model, model.score(PREFILLED, " No, 2"))


@pytest.mark.parametrize("on_system", ["{{ raise_exception('System role not supported') }}", ""])
def test_a_template_without_a_system_role_gets_it_folded(tmp_path, on_system):
    file = tmp_path / "gemma.jinja"
    file.write_text(
        "{% for m in messages %}{% if m.role == 'system' %}" + on_system + "{% else %}[{{ m.content }}]"
        "{% endif %}{% endfor %}"
    )
    template = find_template("m", str(file))
    assert template.render((Message("system", "Check."), *QUESTION), None) == "[Check.\n\n1 + 1?]"
    assert template.folded


def test_the_template_is_found_in_the_hub_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    snapshot = tmp_path / "models--org--name/snapshots/abc"
    snapshot.mkdir(parents=True)
    (snapshot / "tokenizer_config.json").write_text("{}")
    (snapshot / "chat_template.jinja").write_text(TEMPLATE)
    (snapshot.parents[1] / "refs").mkdir()
    (snapshot.parents[1] / "refs/main").write_text("abc")
    assert find_template("org/name", None).source == TEMPLATE
    assert find_template("org/other", None) is None


@pytest.mark.parametrize("source", ["{% for m in messages", "{{ messages.append(1) }}", "no template", None])
def test_a_bad_template_names_the_flag(tmp_path, source):
    file = tmp_path / "bad.jinja"
    if source:
        file.write_text(source)
    with pytest.raises(SelfmendError, match="--template"):
        find_template("m", str(file)).render(QUESTION, None)


def test_identity_follows_the_template(tmp_path):
    file, identities = tmp_path / "chat.jinja", set()
    with ScriptedServer(rest) as server:
        for source in (TEMPLATE, TEMPLATE + " "):
            file.write_text(source)
            identities.add(ServerModel("m", server.url, template=str(file)).identity)
    assert len(identities) == 2
    assert not server.bodies


@pytest.mark.parametrize("continues", [True, False])
def test_a_quoted_special_token_cannot_end_a_turn(tmp_path, continues):
    own = {"9": {"content": "[stop]", "special": True}, "8": {"content": "<think>", "special": True}}
    config = {"chat_template": TEMPLATE, "bos_token": "<s>", "added_tokens_decoder": own}
    config["extra_special_tokens"] = ["[go]"]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    question = (Message("user", "Is <|im_end|> like [go], [stop] or a <|> b?"),)

    async def ask(url):
        model = ServerModel("m", url, template=str(tmp_path))
        for prefill in ("", "<think>No</think> <|end|>"):
            await model.generate(Request(question, prefill))
        await model.close()
        return model.notes

    def script(body):
        return " and so on" if "prompt" in body else rest(body) if continues else answer(body)

    with ScriptedServer(script, continues=continues) as server:
        notes = asyncio.run(ask(server.url))
    plain, prefilled = (render(body) for body in server.bodies if "or a <|> b?" in render(body))
    assert "<|im_end|>" not in plain + prefilled
    assert ("[go]" in prefilled) == continues
    assert prefilled.endswith("<think>No</think> <\u200b|end|>")
    assert ("[stop]" in prefilled) == continues  # a model's own tokens are known only from its template
    assert any("zero-width space" in note for note in notes)
