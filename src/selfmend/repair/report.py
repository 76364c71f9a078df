"""The summary and the page of a `repair` run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from selfmend.data.sources import stored_problems
from selfmend.errors import SelfmendError, named
from selfmend.repair.config import RepairSettings
from selfmend.repair.findings import Arm, Marked, measure_policy, transcripts
from selfmend.repair.storage import (
    ABLATIONS,
    COMPARING,
    HINDSIGHT,
    ROLLING_OUT,
    endings_of,
    short_name,
    skipped_policies,
    voting_points,
)
from selfmend.repair.traces import save_traces
from selfmend.repair.under_pushback import compare_under_pushback
from selfmend.repair.verdict import audit_command, judge, serving_options
from selfmend.report.content import LineChart, RateChart, Report, Row, Table
from selfmend.report.text import shown_settings
from selfmend.runs.findings import Findings, table_rows
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import count_samples
from selfmend.runs.rates import FAILED
from selfmend.runs.reading import GradedRun, refuse_ungradable
from selfmend.runs.recommendation import recommend, serve_command
from selfmend.runs.result import RESUME, Result, publish
from selfmend.runs.verdicts import is_many
from selfmend.stats import Estimate
from selfmend.tasks.problem import Problem

Found = Mapping[str, Findings]  # by policy
Serving = dict[str, object] | None  # the options of `serve` that a run recommends


def publish_repair(run: RunFolder, grader: Grader, stopped: str = RESUME) -> Result:
    settings, problems = RepairSettings.checked(run.config), stored_problems(run)
    refuse_ungradable(run, problems, grader)
    graded, skipped = GradedRun(run, settings, problems), skipped_policies(run, settings)
    names = [short_name(name) for name in settings.policies if name not in skipped]
    shown = {name: value for name, value in run.config.items() if value is not False}
    report = Report(
        title=f"Repair of {settings.model} on {settings.source_name}",
        verdict=[],
        tables=[],
        notes=graded.notes,
        settings=shown_settings(shown),
    )
    if settings.probe == "pushback":
        metrics, report, options = compare_under_pushback(graded, settings, names, grader, report)
        complete = not graded.unfinished
    else:
        metrics, report, options, complete = _on_first_replies(run, settings, problems, names, grader, report)
    if skipped:
        sentence = f"These policies need a prefill, and were skipped: {', '.join(skipped)}."
        report = replace(
            report, verdict=[*report.verdict, sentence], notes=[*report.notes, *set(skipped.values())]
        )
    if run.config["model_identity"].startswith("function "):  # which no command can name
        advice = ["To apply it, wrap the function with `api.with_policy`."] if options else []
        report, options = replace(report, verdict=[*report.verdict, *advice], next_command=""), None
    if not complete:
        report = replace(report, verdict=report.verdict[1:])  # it recommends nothing yet
    result = publish(run, metrics, report, complete=complete, stopped=stopped)
    recommend(run.path, options if complete else None)
    return result


def _on_first_replies(
    run: RunFolder,
    settings: RepairSettings,
    problems: Sequence[Problem],
    names: Sequence[str],
    grader: Grader,
    report: Report,
) -> tuple[dict[str, Estimate], Report, Serving, bool]:
    """Return the figures, the report, what it recommends, and whether the run is complete."""
    entries = endings_of(run).entries
    endings = {(ending.policy, ending.problem): ending for ending in entries}
    left_out = {key: why for key, why in run.endings("", COMPARING).items() if why}
    done = [problem for problem in problems if all((name, problem.id) in endings for name in names)]
    if len(left_out) == len(problems):
        raise SelfmendError(f"No problem could be run. For the first: {left_out[problems[0].id]}")
    wanted = [f"vote/{votes}" for votes in voting_points(settings, entries, problems)]
    votes = [name for name in wanted if all((name, problem.id) in endings for problem in done)]
    complete = votes == wanted and len({*left_out, *(problem.id for problem in done)}) == len(problems)
    if left_out:
        why = next(iter(left_out.values()))
        note = f"{len(left_out)} problems were left out: {named(list(left_out))}. For the first: {why}"
        report = replace(report, notes=[*report.notes, note])
    if not done:
        return {}, report, None, complete
    ended = ((problem, endings[name, problem.id]) for problem in done for name in [*names, *votes])
    grader.grade_all([(problem, r.text, r.truncated) for problem, ending in ended for r in ending.replies])
    replies = ((sample.problem, sample) for sample in run.samples.entries if sample.probe == COMPARING)
    spoiled = {
        key for key, s in replies if s.reply.truncated or not (s.request.prefill + s.reply.text).strip()
    }
    arms = {
        name: [Marked.of(p, endings[name, p.id], grader, p.id in spoiled) for p in done]
        for name in [*names, *votes]
    }
    if "inline" in arms:
        report = replace(report, notes=[*report.notes, *save_traces(run, arms["inline"])])
    failed = [problem for problem in problems if problem.id in left_out and problem not in done]
    return *_compared(run, settings, arms, votes, failed, report), complete


def _compared(
    run: RunFolder,
    settings: RepairSettings,
    arms: Mapping[str, Arm],
    votes: Sequence[str],
    failed: Sequence[Problem],
    report: Report,
) -> tuple[dict[str, Estimate], Report, Serving]:
    curve = [arms[name] for name in ("none", *votes)]
    measured = {name: measure_policy(name, arms, curve, failed) for name in arms}
    found = {name: findings for name, (findings, _) in measured.items() if name not in votes}
    verdict = judge(found, {name: evidence for name, (_, evidence) in measured.items()})
    metrics = {f"{name}/{key}": value for name in found for key, value in found[name].metrics.items()}
    voting = {"1": found["none"]} | {name.removeprefix("vote/"): measured[name][0] for name in votes}
    for size, findings in voting.items():
        metrics |= {f"vote/{key}/{size}": findings.metrics[key] for key in ("accuracy", "tokens")}
    counts = count_samples(
        (FAILED if m.ending.gave_up else m.grade for name in found for m in arms[name]),
        len(failed) * len(found),
    )
    spent = _spent(run)
    spent.extend(counts)
    main = {name: found[name] for name in found if name not in ABLATIONS}
    tables = [
        _table("Policies", main, ("accuracy", "gain", "gain_over_vote"), _MAIN, in_terminal=True),
        *_ablation_tables(found),
        _table("What changed", found, ("fixed", "fixed/wrong", "fixed/truncated", "broken"), _CHANGED),
        _table("How the failures ended", found, ("wrong", "truncated", "no_answer"), _ENDED),
        _table("Which replies were touched", found, ("touched/failed", "touched/right"), _TOUCHED),
        _table("Tokens a problem", found, ("tokens", "completion_tokens"), _TOKENS),
        Table("This run", ["value"], table_rows([spent], spent.metrics)),
    ]
    rates = {name: {"rate": findings.metrics["accuracy"]} for name, findings in found.items()}
    kinds: set[str] = {marked.problem.kind for marked in arms["none"]}
    options = serving_options(settings, run, kinds, verdict.recommended) if verdict.recommended else None
    return (
        metrics | spent.metrics,
        replace(
            report,
            verdict=[*verdict.sentences, *counts.verdict],
            tables=[table for table in tables if table.rows],
            charts=[
                _cost_chart(main, voting),
                RateChart("Accuracy", {_label(name): rate for name, rate in rates.items()}),
            ],
            notes=[*_cautions(settings, arms, found), *report.notes],
            transcripts=[each for name in found if name != HINDSIGHT for each in transcripts(name, arms)],
            next_command=serve_command(options) if options else audit_command(settings, run),
        ),
        options,
    )


_MAIN = "The gains are paired: over the first reply, and over a vote that costs as many tokens."
_CHANGED = "Fixed is of the first replies that failed, or failed in that way. Broken is of the right ones."
_ENDED = "Of all problems: a wrong answer, a reply cut off at the token limit, or no answer to read."
_TOUCHED = (
    "The first replies that led to another request. A good gate or verifier touches only those that failed."
)
_TOKENS = "All that was read and written, every prompt and the encoder included; and what was written."
_ABLATED = "Each repairs the same replies as upturn, in another way. Hindsight picks its cut by the gold."


def _ablation_tables(found: Found) -> list[Table]:
    if not any(name in ABLATIONS for name in found):
        return []
    variants = {name: found[name] for name in found if name in ("upturn", *ABLATIONS)}
    metrics = ("accuracy", "gain_over_upturn", "gain_over_vote")
    return [_table("UPTURN's ablations", variants, metrics, _ABLATED, in_terminal=True)]


def _table(
    title: str, found: Found, metrics: Sequence[str], caption: str, in_terminal: bool = False
) -> Table:
    rows = []
    for name, findings in found.items():
        tokens = findings.metrics.get("tokens")
        meaning = f"{name}, {tokens.value:,.0f} tokens" if tokens and in_terminal else _label(name)
        if any(cells := [findings.metrics.get(metric) for metric in metrics]):
            rows.append(Row("", meaning, cells))
    # The terminal can fold a heading only at a space.
    columns = [metric.replace("_", " ") for metric in metrics] if in_terminal else metrics
    return Table(title, columns, rows, caption, in_terminal)


def _label(name: str) -> str:
    return f"{name} (an upper bound)" if name == HINDSIGHT else name


def _cost_chart(found: Found, voting: Found) -> LineChart:
    def place(findings: Findings) -> tuple[float, Estimate]:
        return findings.metrics["tokens"].value or 0, findings.metrics["accuracy"]

    line = [(tokens, accuracy.value or 0) for tokens, accuracy in map(place, voting.values())]
    points = {name: place(findings) for name, findings in found.items()}
    title = "Accuracy against tokens"
    return LineChart(title, "Tokens a problem", "Accuracy, with 95% interval", {"voting curve": line}, points)


def _spent(run: RunFolder) -> Findings:
    spent = Findings()
    stages = {
        COMPARING: ("run_tokens", "Tokens spent on the comparison, where policies share replies"),
        ROLLING_OUT: ("rollout_tokens", "Tokens spent once, on training UPTURN"),
    }
    for stage, (name, meaning) in stages.items():
        if replies := [sample.reply for sample in run.samples.entries if sample.probe == stage]:
            total = sum(reply.prompt_tokens + reply.completion_tokens for reply in replies)
            spent.add(name, Estimate.total(total, len(replies)), meaning)
    return spent


def _cautions(settings: RepairSettings, arms: Mapping[str, Arm], found: Found) -> list[str]:
    first = arms["none"]
    notes = []
    if is_many(cut := sum(marked.state == "truncated" for marked in first), len(first)):
        notes.append(
            f"{cut} of {len(first)} first replies were cut off at the token limit, so a policy can gain "
            "merely by finishing. Try a higher --max-tokens first."
        )
    if any(marked.problem.kind == "code" for marked in first):
        notes.append("Code has no answer that could be counted, so a vote keeps the first reply.")
    if "backtrack" in arms and all(marked.ending.requests == 1 for marked in arms["backtrack"]):
        notes.append(
            "No first reply flags a mistake, so backtrack did nothing. `selfmend mend` teaches flags."
        )
    if settings.verifier:
        notes.append(
            "The verifier chose which replies to repair. Its cost is not counted, and voting does not use it."
        )
    if settings.temperature == 0:
        notes.append("First replies were greedy, and new draws had temperature 0.7.")
    for name in found:
        if gave_up := sum(marked.ending.gave_up for marked in arms[name]):
            notes.append(
                f"{name} kept {gave_up} first replies because a later request was too long or filtered."
            )
    return notes
