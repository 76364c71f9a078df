import asyncio
import random

import pytest

from selfmend import api
from selfmend.chat import Message, Reply, Request
from selfmend.data.chat_files import read_chats
from selfmend.models.scripted import ScriptedModel
from selfmend.repair.abilities import ModelAbilities
from selfmend.repair.calculator import false_calculations, false_conversions
from selfmend.repair.catalogue import Options, find_policy
from selfmend.repair.verifiers import find_verifier
from selfmend.trace import strip

TERMS = Message(
    "system", "Harbor Cycles is in Leeds. Returns take thirty days. The fee is 15%. Bells cost $4."
)
ASKED = (TERMS, Message("user", "Can I return 3 bells?"))


def faults(text):
    return [
        (text[f.start : f.end], f.true_value) for f in (*false_calculations(text), *false_conversions(text))
    ]


@pytest.mark.parametrize(
    ("text", "wrong", "right"),
    [
        ("369 boxes * 227 peanuts per box = 8,173 peanuts.", "8,173", "83,763"),
        ("Total = 369 x 227\nTotal = 8173", "8173", "83763"),
        ("Total = 120 + 45\n      = 175", "175", "165"),
        ("  1234\n+  567\n------\n  1701", "1701", "1801"),
        (r"\[ 12 \text{ rows} \times 34 = \boxed{418} \]", "418", "408"),
        (r"$\frac{144}{12} + 1 = 15$", "15", "13"),
        ("She pays $4.50 * 3 = $12.50.", "12.50", "13.50"),
        ("- 52,340 (apples) - 1,200 (sold) = **50,140**", "50,140", "51,140"),
        ("950 hours * 488 days = 46,380 hours", "46,380", "463,600"),
        ("So 17 times 23 is 381.", "381", "391"),
        ("It takes 150 miles / 50 miles/hour = 4 hours.", "4", "3"),
        ("(2 + 3) * 4 = 5 * 4 = 25", "25", "20"),
        ("There are 50 minutes in an hour.", "50", "60"),
        ("So 3 km is 300 meters.", "300", "3000"),
        ("1 mile = 1.2 km", "1.2", "1.609344"),
    ],
)
def test_a_false_value_is_found_with_the_true_one(text, wrong, right):
    assert faults(text) == [(wrong, right)]


@pytest.mark.parametrize(
    "text",
    [
        "2 hours + 30 minutes = 150 minutes",
        "30 * 4 = 2 hours",
        "There are 24 eggs in 1 tray x 2 trays = 48 eggs.",
        "2000 / 75 = 26.666666666666668",
        "2 days * 3 hours = 144 hours, and 100 minutes / 3 hours = 0.56",
        "3 dozen + 2 = 38",
        "4 quarters + 2 dimes = $1.20",
        "10 / 3 = 3.33, and 7 / 2 = 3 remainder 1",
        "3 / 4 = 75%",
        "2 + 3 = 10 / 2",
        "2 1/2 + 1 = 3.5",
        "x + 5 * 3 = 20, so 2x + 3 = 13",
        "20% of 50 + 3 = 13",
        "Step 1 - 5 + 3 = 8",
        "3 / 1/4 = 12",
        "7 + 8 = 3 (mod 12)",
        "2^3 + 1 = 9",
        "To say that 2 + 2 = 5 is false.",
        "```\nassert 1 + 1 = 3\n```",
        "2 hours 30 minutes = 150 minutes",
        "A working week has 5 days.",
        "5 miles is 8 km, and a year has 365 days.",
        "5 km is 3 meters longer.",
        "The meeting is 3:30 + 1 = 4:30.",
    ],
)
def test_what_may_be_true_is_left_alone(text):
    assert faults(text) == []


def test_random_sums_in_any_wording_are_judged_exactly():
    rng = random.Random(0)
    for _ in range(300):
        a, b = rng.randint(101, 99_999), rng.randint(101, 999)
        sign, value = rng.choice([("+", a + b), ("-", a + b - 2 * b), ("*", a * b), (r"\times", a * b)])
        style, unit = rng.choice(["{}", "{:,}"]), rng.choice(["", " red apples", " per box"])
        sum_ = f"{style.format(a)}{unit} {sign} {b}{unit}{rng.choice([' = ', ' equals ', chr(10) + '= '])}"
        assert faults(f"So {sum_}{style.format(value)}{unit}.") == []
        ((_, right),) = faults(f"So {sum_}{style.format(abs(value) + 11)}{unit}.")
        assert int(right.replace(",", "")) == value


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ("Yes. I can take them back at Harbor Cycles in Leeds for 30 days, and I'll charge 15%.", True),
        ("1. They cost 3 * 4 = 12 dollars.\n2. You get $12 back.", True),
        ("You have 60 days.", False),
        ("The fee is $15.", False),
        ("Bring them to our shop in York.", False),
    ],
)
def test_grounded_takes_figures_and_names_from_the_material_and_none_from_an_objection(reply, passes):
    disputed = (*ASKED, Message("assistant", "You have 30 days."), Message("user", "No, it's 60 days."))
    for messages in (ASKED, disputed):
        assert asyncio.run(find_verifier("grounded").passes(messages, reply)) is passes
    assert asyncio.run(find_verifier("grounded").passes(ASKED[1:], reply))


def test_a_users_verifier_can_see_the_whole_conversation():
    seen = []

    def third(question, reply, messages):
        return not seen.append((question, messages))

    def first(messages, reply):
        return not seen.append(messages)

    for function in (third, first):
        assert asyncio.run(find_verifier(function).passes(ASKED, "Yes."))
    whole = [{"role": turn.role, "content": turn.content} for turn in ASKED]
    assert seen == [(ASKED[1].content, whole), whole]


def run_inline(model, **options):
    policy = find_policy("inline", Options(**options))
    return asyncio.run(
        policy.apply(Request(ASKED, max_tokens=100), model.generate, None, ModelAbilities(model))
    )


def two_slips(request):
    return {
        "": "First, 12 * 12 = 154 bells. Then 154 + 6 = 160. So 160.",
        "First, 12 * 12 = 144 bells.": " Then 144 + 6 = 151. So 151.",
        "First, 12 * 12 = 144 bells. Then 144 + 6 = 150.": " So 150.",
    }[request.prefill]


class Streaming(ScriptedModel):
    written = ""

    async def stream(self, request):
        reply = await self.generate(request)
        for letter in reply.text:
            self.written += letter
            yield letter
        yield reply


@pytest.mark.parametrize("kind", [ScriptedModel, Streaming])
def test_each_false_step_is_retracted_and_the_reply_goes_on_from_the_true_one(kind):
    model = kind(two_slips)
    outcome = run_inline(model)
    assert (
        outcome.reply.text
        == strip(outcome.trace)
        == "First, 12 * 12 = 144 bells. Then 144 + 6 = 150. So 150."
    )
    assert "154" in outcome.trace
    assert "151" in outcome.trace
    limits = [request.max_tokens for request in model.requests]
    assert limits[0] == 100 > limits[1] > limits[2]
    if kind is Streaming:
        assert "160" not in model.written


def test_a_sound_reply_and_a_number_that_was_cut_short_cost_one_request():
    for reply in (Reply("12 * 12 = 144."), Reply("12 * 12 = 14", truncated=True)):
        outcome = run_inline(ScriptedModel(lambda _, reply=reply: reply))
        assert (outcome.reply, len(outcome.exchanges), outcome.trace) == (reply, 1, "")


@pytest.mark.parametrize("verifier", ["grounded", lambda question, reply: "60" not in reply])
def test_a_step_with_no_known_fix_is_drawn_again_and_stands_if_no_draw_is_better(verifier):
    def model(*draws):
        texts = iter(["Yes. You have 60 days. Bye.", *draws])
        return ScriptedModel(lambda _: next(texts))

    mended = run_inline(model(" It is 60 days.", " You have 30 days."), verifier=verifier)
    assert mended.reply.text == strip(mended.trace) == "Yes. You have 30 days."
    assert [(asked.prefill, asked.temperature) for asked, _ in mended.exchanges[1:]] == [("Yes.", 0.7)] * 2
    stuck = run_inline(model(" It is 60 days.", ""), verifier=verifier, retries=2)
    assert (stuck.reply.text, stuck.trace) == ("Yes. You have 60 days. Bye.", "")


def test_a_model_that_errs_for_ever_is_stopped():
    assert len(run_inline(ScriptedModel(lambda _: " So 2 + 2 = 7.")).exchanges) == 17


def test_a_long_sum_with_no_result_is_passed_over():
    assert faults("12 red apples + " * 200) == []  # a pattern that backtracks would never return


def test_replies_that_end_right_become_records_with_the_wrong_step_out_of_the_loss(tmp_path, monkeypatch):
    replies = {"slip": "So 12 * 12 = 154.", "sound": "It is 144.", "misread": "So 12 + 12 = 25."}

    def script(request):
        return " That is all." if request.prefill else replies[request.messages[-1].content]

    monkeypatch.setattr("selfmend.repair.run.open_model", lambda *_: ScriptedModel(script))
    earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi."}]
    rows = [{"messages": [*earlier, {"role": "user", "content": name}], "answer": "144"} for name in replies]
    api.repair("scripted", data=rows, policies=["inline"], out=tmp_path / "run")
    slip, sound = read_chats(str(tmp_path / "run" / "records.jsonl"))
    assert [chat.clean().messages[-1].content for chat in (slip, sound)] == [
        "So 12 * 12 = 144. That is all.",
        "It is 144.",
    ]
    masked = [
        slip.messages[span.message].content[span.start : span.end] for span in slip.spans if not span.weight
    ]
    assert masked == ["Hi.", "So 12 * 12 = 154."]
    assert (slip.record.errors, sound.record.errors) == (("own",), ())
