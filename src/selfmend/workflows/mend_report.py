"""What the report of a mend says: three arms side by side, and the mended one against its control."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace

from selfmend.audit.conditions import counted, points, side
from selfmend.audit.measuring import UNFAMILIAR
from selfmend.report.content import LineChart, RateChart, Report, Row, Table
from selfmend.runs.adapter import TrainingLog
from selfmend.runs.findings import Findings
from selfmend.stats import Estimate, paired_difference
from selfmend.workflows.reading import ARMS, GradedRun

ADAPTERS = {"mended": "adapter", "control": "control"}
GAIN = "gain"
_RATES = (
    "planted_caught",
    "false_alarms",
    "planted_recovered",
    "accuracy",
    "own_errors_caught",
    "own_errors_fixed",
)
_HEADLINES = (*_RATES, "tokens_per_reply")
# Each arm makes its own errors, so these rates are of different problems and cannot be paired.
_UNPAIRED = ("own_errors_caught", "own_errors_fixed")
_DISTINCT_ENOUGH = 0.75
_GAIN_CAPTION = "The gain is mended minus control, on the same problems."

Columns = Mapping[str, Findings]


def mend_report(run: GradedRun) -> tuple[dict[str, Estimate], Report]:
    columns = {arm: run.findings(arm) for arm in ARMS}
    columns[GAIN] = _gains(columns["mended"], columns["control"])
    logs = {arm: log for arm in ARMS[1:] if (log := TrainingLog.load(run.folder.path / ADAPTERS[arm]))}
    for arm, log in logs.items():
        for name, total in (("tokens", log.tokens), ("examples", log.examples)):
            columns[arm].add(
                f"training_{name}", Estimate(total, total, total, log.examples), f"Training {name}"
            )
    tables, charts = _figures(columns)
    curves = {arm: log.losses for arm, log in logs.items()}
    notes = [
        f"{arm.capitalize()} model. {note}"
        for arm in ARMS
        for note in columns[arm].notes
        if not _for_all(columns, note)
    ]
    report = Report(
        title=f"Mending {run.settings.model} on {run.settings.source_name}",
        verdict=_verdict(columns),
        tables=tables,
        charts=[*charts, LineChart("Training loss", "Tokens seen", "Loss per trained token", curves)],
        notes=[
            *(note for note in columns["mended"].notes if _for_all(columns, note)),
            *notes,
            *run.notes,
            *_shared_openings(run),
            "Each arm was trained once. The intervals cover the choice of problems, not the training seed.",
        ],
        transcripts=[transcript for arm in reversed(ARMS) for transcript in columns[arm].transcripts],
        settings=run.shown_settings | {f"{arm} trained on": log.hardware for arm, log in logs.items()},
        next_command=_next_command(run),
    )
    metrics = {
        f"{column}/{name}": value for column in columns for name, value in columns[column].metrics.items()
    }
    return metrics, report


def _shared_openings(run: GradedRun) -> list[str]:
    """Problems that open with the same fact tend to succeed or fail together."""
    notes = []
    for family, unfamiliar in (("held-out", False), ("unfamiliar", True)):
        openings = [p.steps[0].text for p in run.problems if p.steps and p.unfamiliar == unfamiliar]
        if len(set(openings)) < _DISTINCT_ENOUGH * len(openings):
            notes.append(
                f"The {len(openings)} {family} problems open with only {len(set(openings))} distinct steps. "
                "The intervals treat the problems as independent, so they are too narrow for other steps."
            )
    return notes


def _for_all(columns: Columns, note: str) -> bool:
    return all(note in columns[arm].notes for arm in ARMS)


def _gains(mended: Findings, control: Findings) -> Findings:
    gains = Findings()
    for name, outcomes in mended.outcomes.items():
        shared = [key for key in outcomes if key in control.outcomes.get(name, ())]
        if shared and name.partition("/")[0] not in _UNPAIRED:
            pairs = ([arm.outcomes[name][key] for key in shared] for arm in (mended, control))
            gains.add(name, paired_difference(*pairs), mended.meanings[name])
    return gains


def _figures(columns: Columns) -> tuple[list[Table], list[RateChart]]:
    meanings = {name: meaning for found in columns.values() for name, meaning in found.meanings.items()}

    def table(title: str, names: Iterable[str]) -> Table:
        rows = [
            Row(name, meanings[name], [found.metrics.get(name) for found in columns.values()])
            for name in names
            if name in meanings
        ]
        return Table(title, list(columns), rows)

    def chart(title: str, suffix: str) -> RateChart:
        names = [name + suffix for name in _RATES if name + suffix in meanings]
        arms = {arm: columns[arm].metrics for arm in ARMS}
        groups = {meanings[n]: {arm: found[n] for arm, found in arms.items() if n in found} for n in names}
        return RateChart(title, groups)

    main = table("Held-out problems", [*_HEADLINES, "training_tokens"])
    tables = [
        replace(main, caption=_GAIN_CAPTION, in_terminal=True),
        table("Unfamiliar problems", [name + UNFAMILIAR for name in _HEADLINES]),
        table("Sampled at temperature 0.7", [f"{name}/t0.7" for name in _HEADLINES]),
    ]
    shown = {row.metric for table in tables for row in table.rows}
    tables.append(table("Every other figure", [name for name in meanings if name not in shown]))
    charts = [chart("Held-out problems", ""), chart("Unfamiliar problems", UNFAMILIAR)]
    return [table for table in tables if table.rows], [chart for chart in charts if chart.groups]


def _verdict(columns: Columns) -> list[str]:
    mended, control, gains = (columns[column].metrics for column in ("mended", "control", GAIN))

    def versus(name: str) -> str:
        ours, theirs = mended[name].value, control[name].value
        return f"{ours:.0%} against the control's {theirs:.0%} ({points(gains[name])})"

    verdict = [_headline(gains)] if gains else []
    if "planted_recovered" in gains:
        verdict.append(
            f"It flagged {counted(mended['planted_caught'], 'planted errors')} and "
            f"{counted(mended['false_alarms'], 'right steps')}. After a planted error its accuracy was "
            f"{versus('planted_recovered')}."
        )
    if "accuracy" in gains:
        own = mended["own_errors_caught"]
        fixed = sum(columns["mended"].outcomes["own_errors_fixed"].values())
        verdict.append(
            f"With nothing planted its accuracy was {versus('accuracy')}, at "
            f"{mended['tokens_per_reply'].value:.0f} tokens a reply "
            f"against {control['tokens_per_reply'].value:.0f}."
            + (
                f" It flagged {counted(own, 'errors of its own')} and ended right after {fixed}."
                if own.n
                else ""
            )
        )
    if f"false_alarms{UNFAMILIAR}" in gains and f"accuracy{UNFAMILIAR}" in gains:
        verdict.append(
            "On unfamiliar problems it flagged "
            f"{counted(mended[f'false_alarms{UNFAMILIAR}'], 'right steps')}. "
            f"Given a right first step there, its accuracy was {versus(f'twin_accuracy{UNFAMILIAR}')}."
        )
    return verdict


def _headline(gains: Mapping[str, Estimate]) -> str:
    """Only a paired interval that excludes zero counts as a difference."""
    sides = {name: side(gain) for name, gain in gains.items()}
    planted = {
        1: "The mended model recovers from planted errors more often than a plainly trained control.",
        0: "The mended model shows no clear gain over a plainly trained control on planted errors.",
        -1: "The mended model recovers from planted errors less often than a plainly trained control.",
        None: "No error could be planted in the evaluation problems.",
    }[sides.get("planted_recovered")]
    unaided = {
        1: " With nothing planted it is more accurate.",
        0: " With nothing planted there is no clear difference.",
        -1: " With nothing planted it is less accurate.",
        None: "",
    }[sides.get("accuracy")]
    harms = [
        where
        for name, where in (("false_alarms", "held-out"), (f"false_alarms{UNFAMILIAR}", "unfamiliar"))
        if sides.get(name) == 1
    ]
    return (
        planted + unaided + (f" It raises false alarms on {' and '.join(harms)} problems." if harms else "")
    )


def _next_command(run: GradedRun) -> str:
    config = run.folder.config
    source = (
        ["--task", config["task"]] if config["task"] else ["--data", config["eval_data"] or "NEW_QUESTIONS"]
    )
    return shlex.join(
        ["selfmend", "audit", str(run.folder.path / "adapter"), *source, "--probe", "challenge"]
    )
