"use strict";
// Text from the data reaches the page only as text nodes, never as HTML.
(() => {
  const PAGE_SIZE = 20;
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  const { transcripts } = data;
  const colours = new Map(data.colours);
  const count = (number) => number.toLocaleString("en");
  const distinct = (read) => [...new Set(transcripts.flatMap(read))];
  const state = { outcome: null, arm: null, condition: null, page: 1, matches: [] };

  function element(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children);
    return node;
  }

  function messageView([role, pieces]) {
    const text = element("div", "text");
    const given = element("span", "given");
    if (pieces.some(([, , wasGiven]) => wasGiven)) text.append(given);
    let previousKind = "";
    let previousGiven = false;
    for (const [kind, words, wasGiven] of pieces) {
      // A span that the end of the prefill splits is named once.
      const continued = kind === previousKind && previousGiven && !wasGiven ? " continued" : "";
      (wasGiven ? given : text).append(kind ? element("span", `span ${kind}${continued}`, words) : words);
      [previousKind, previousGiven] = [kind, wasGiven];
    }
    if (pieces.every(([, , wasGiven]) => wasGiven)) text.append(element("i", "quiet", " (nothing written)"));
    return element("div", `message ${role}`, element("div", "role", role), text);
  }

  const answer = (name, value) => element("span", "answer", `${name} `, element("code", "", value));

  function outcomeView({ correct, extracted, gold, truncated }) {
    const outcome = element("span", correct ? "right" : "wrong", correct ? "✓ Right outcome" : "✗ Wrong outcome");
    const footer = element("footer", "", outcome, answer("Claimed", extracted ?? "nothing"), answer("Should", gold));
    if (truncated) footer.append(element("span", "truncated", "Cut off at the limit on turns, tokens or time"));
    return footer;
  }

  function gradeView({ correct, extracted, gold, truncated }) {
    const ungraded = gold === "" && extracted === null;
    const grade = ungraded ? "Not graded" : correct ? "✓ Right" : extracted === null ? "✗ No answer" : "✗ Wrong";
    const footer = element("footer", "", element("span", ungraded ? "quiet" : correct ? "right" : "wrong", grade));
    if (extracted !== null) footer.append(answer("Extracted answer", extracted));
    if (gold !== "") footer.append(answer("Gold", gold));
    if (truncated) footer.append(element("span", "truncated", "Cut off at the token limit"));
    return footer;
  }

  function transcriptView(transcript) {
    const { problem, arm, condition, outcomes, reasoning } = transcript;
    const header = element("header", "", element("h3", "", problem));
    if (arm) header.append(element("span", `arm ${colours.get(arm) ?? ""}`, arm));
    header.append(element("span", "quiet", condition), ...outcomes.map((name) => element("span", "outcome", name)));
    const messages = transcript.messages.map(messageView);
    if (reasoning) {
      const details = element("details", "", element("summary", "", "Reasoning"), element("div", "text", reasoning));
      messages.splice(-1, 0, details);
    }
    const footer = transcript.isEpisode ? outcomeView(transcript) : gradeView(transcript);
    return element("article", "card", header, ...messages, footer);
  }

  function searchable(transcript) {
    const { problem, gold, extracted, reasoning, messages } = transcript;
    transcript.searchable ??= [problem, gold, extracted, reasoning]
      .concat(messages.map(([, pieces]) => pieces.map(([, words]) => words).join("")))
      .join("\n")
      .toLowerCase();
    return transcript.searchable;
  }

  function showPage(wanted) {
    const total = state.matches.length;
    const pages = Math.max(1, Math.ceil(total / PAGE_SIZE));
    state.page = Math.min(pages, Math.max(1, Math.trunc(wanted) || 1));
    const start = (state.page - 1) * PAGE_SIZE;
    const shown = state.matches.slice(start, start + PAGE_SIZE);
    byId("list").replaceChildren(...shown.map(transcriptView));
    byId("status").textContent = total
      ? `${count(start + 1)} to ${count(start + shown.length)} of ${count(total)}`
      : "No transcript matches these filters.";
    byId("pager").hidden = pages === 1;
    byId("pages").textContent = count(pages);
    Object.assign(byId("page"), { value: state.page, max: pages });
    byId("previous-page").disabled = state.page === 1;
    byId("next-page").disabled = state.page === pages;
  }

  function turnTo(page) {
    showPage(page);
    byId("status").focus({ preventScroll: true });
    byId("status").scrollIntoView();
  }

  function filter() {
    const query = byId("search").value.trim().toLowerCase();
    const candidates = transcripts.filter(
      (each) =>
        (state.arm === null || each.arm === state.arm) &&
        (state.condition === null || each.condition === state.condition) &&
        (!query || searchable(each).includes(query)),
    );
    for (const [outcome, button] of buttons) {
      const matches = candidates.filter((each) => outcome === null || each.outcomes.includes(outcome));
      button.textContent = `${outcome ?? "all"} (${count(matches.length)})`;
      button.setAttribute("aria-pressed", outcome === state.outcome);
      if (outcome === state.outcome) state.matches = matches;
    }
    showPage(1);
  }

  const buttons = new Map();
  for (const outcome of [null, ...distinct((each) => each.outcomes)]) {
    const button = element("button");
    button.addEventListener("click", () => {
      state.outcome = state.outcome === outcome ? null : outcome;
      filter();
    });
    buttons.set(outcome, button);
    byId("outcomes").append(button);
  }
  for (const field of ["arm", "condition"]) {
    const select = byId(field);
    const values = [null, ...distinct((each) => each[field])];
    select.append(...values.map((value) => new Option(value === null ? "all" : value || "(none)")));
    select.parentElement.hidden = values.length <= 2;
    select.addEventListener("change", () => {
      state[field] = values[select.selectedIndex];
      filter();
    });
  }
  byId("search").addEventListener("input", filter);
  byId("previous-page").addEventListener("click", () => turnTo(state.page - 1));
  byId("next-page").addEventListener("click", () => turnTo(state.page + 1));
  byId("page").addEventListener("change", (event) => turnTo(event.target.valueAsNumber));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
    event.preventDefault();
    byId("search").focus();
  });
  filter();
  byId("browser").hidden = false;
})();
