import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright
from report_examples import AWKWARD, AWKWARD_SHOWN, CAUGHT, WRONG_STEP, mend_report, report_saying, transcript

from selfmend.report import transcripts
from selfmend.report.content import Report
from selfmend.report.page import render_page

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails the test if the page logs anything or asks for any other file."""
    page = browser.new_page()
    path = tmp_path / "report.html"
    complaints, requests = [], set()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("request", lambda request: requests.add(request.url))

    def open_report(report):
        path.write_text(render_page(report), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert complaints == []
    assert requests == {path.as_uri()}


def test_the_page_opens_with_the_verdict_and_ends_with_the_next_command(show):
    report = mend_report()
    page = show(report)
    expect(page.locator("h1")).to_have_text(report.verdict[0])
    order = page.locator("main > [id]").evaluate_all("parts => parts.map(part => part.id)")
    assert order == ["verdict", "notes", "figures", "charts", "transcripts", "settings", "next"]


def test_a_cell_shows_its_count_and_interval_or_what_is_missing(show):
    row = show(mend_report()).locator("tr", has_text="own_errors_fixed")
    expect(row.locator("td")).to_have_text(
        ["0.02 n=98 0.01 to 0.07", "undefined n=0", "0.50 n=2 no interval", "–"]
    )


def test_an_arm_has_one_colour_throughout(show):
    page = show(mend_report())
    colours = [
        page.locator(selector).first.evaluate(f"node => getComputedStyle(node, {pseudo}).{name}")
        for selector, pseudo, name in [
            ("th .series-mended", "'::before'", "backgroundColor"),
            (".rates .series-mended .marker", "null", "fill"),
            (".lines .series-mended .curve", "null", "stroke"),
            ("article .series-mended", "'::before'", "backgroundColor"),
        ]
    ]
    assert colours == ["rgb(0, 128, 138)"] * 4


def test_spans_and_the_prefill_are_marked_by_name(show):
    reply = show(mend_report()).locator("article .assistant .text").first
    assert reply.text_content() == CAUGHT
    assert reply.locator(".given").text_content() == WRONG_STEP
    names = reply.locator("span").evaluate_all("all => all.map(n => getComputedStyle(n, '::before').content)")
    assert [name.strip('"\xa0') for name in names] == [
        "given to the model",
        "mistake",
        "check",
        "flag",
        "fix",
        "none",
    ]


def test_an_agents_episode_has_a_claim_and_no_answer(show):
    episode = transcript(is_episode=True, gold="finish", extracted=None, correct=False)
    footer = show(replace(mend_report(), transcripts=[episode])).locator("article footer > *")
    expect(footer).to_have_text(["✗ Wrong outcome", "Claimed nothing", "Should finish"])


def test_the_grade_is_shown_and_reasoning_unfolds(show):
    cards = show(mend_report()).locator("article")
    expect(cards.nth(1).locator("footer > *")).to_have_text(["✗ Wrong", "Extracted answer 150", "Gold 180"])
    expect(cards.nth(3).locator("footer > *")).to_contain_text(["No answer", "Gold 180", "Cut off"])
    reasoning = cards.nth(1).get_by_text("Multiply by three.")
    expect(reasoning).to_be_hidden()
    cards.nth(1).locator("summary").press("Enter")
    expect(reasoning).to_be_visible()


def test_filters_combine_and_keep_their_counts_true(show):
    page = show(mend_report(problems=15))
    buttons, status = page.locator("#outcomes button"), page.get_by_role("status")
    expect(buttons).to_have_text(
        ["all (60)", "caught (15)", "missed (30)", "false alarm (15)", "broken (15)"]
    )
    page.get_by_role("button", name="missed").press("Space")
    expect(page.locator("article .outcome")).to_have_text(["missed"] * 20)
    page.select_option("#arm", "base")
    expect(status).to_have_text("1 to 15 of 15")
    page.keyboard.press("/")
    page.keyboard.type("CONVERSIONS-7")
    expect(page.locator("article h3")).to_have_text(["conversions-7"])
    expect(buttons).to_have_text(["all (1)", "caught (0)", "missed (1)", "false alarm (0)", "broken (0)"])
    page.select_option("#condition", "right twin")
    expect(status).to_contain_text("No transcript matches")


def test_ten_thousand_transcripts_are_all_reachable_a_page_at_a_time(show):
    page = show(mend_report(problems=2500))
    expect(page.locator("article")).to_have_count(20)
    expect(page.locator("#cap")).to_have_count(0)
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("status")).to_have_text("21 to 40 of 10,000")
    page.fill("#page", "9999")
    page.keyboard.press("Enter")
    expect(page.locator("article h3").last).to_have_text("conversions-2499")
    expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_a_cap_is_stated(show, monkeypatch):
    monkeypatch.setattr(transcripts, "CHARACTER_BUDGET", 0)
    notice = show(mend_report(problems=15)).locator("#cap")
    expect(notice).to_contain_text("4 of 60 transcripts")
    expect(notice).to_contain_text("samples.jsonl")


def test_markup_stays_text_in_every_field(show):
    page = show(report_saying(AWKWARD))
    assert page.evaluate("window.ran") is None
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    places = "title, h1, .lead, #notes li, tbody code, figcaption, .text, .outcome, .answer code, dd, pre"
    for text in page.locator(f":is({places}):not(svg *)").all_text_contents():
        assert text == AWKWARD_SHOWN
    expect(page.locator("article .text")).to_have_count(3)


def test_the_policy_allows_nothing_but_the_page_itself(show):
    policy = show(mend_report()).locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy


@pytest.mark.parametrize("width", [340, 820])
def test_narrow_screens_do_not_scroll_sideways(show, width):
    page = show(replace(mend_report(), transcripts=[transcript(reply="9" * 900)]))
    page.set_viewport_size({"width": width, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_follows_a_dark_scheme(show):
    page = show(mend_report())
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 27)")


def test_an_empty_report_is_only_its_title(show):
    assert show(Report("Nothing yet", [], [])).locator("main").inner_text().strip() == "Nothing yet"
