"""What the report of a mend says: three arms side by side, and the mended one against its control."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from selfmend.audit.judge import JUDGE, is_trusted
from selfmend.audit.measuring import UNFAMILIAR
from selfmend.audit.unrelated import REGRESSION
from selfmend.report.content import LineChart, RateChart, Report, Row, Table
from selfmend.runs.adapter import TrainingLog
from selfmend.runs.findings import Findings
from selfmend.stats import Estimate, mean, paired_difference
from selfmend.workflows.additions import stored_regression
from selfmend.workflows.harm_reading import HarmReading
from selfmend.workflows.mend_verdict import GAIN, next_command, verdict
from selfmend.workflows.no_harm import Harm
from selfmend.workflows.reading import ARMS, GradedRun

ADAPTERS = {"mended": "adapter", "control": "control"}
_RATES = (
    "planted_caught",
    "false_alarms",
    "planted_fixed",
    "planted_recovered",
    "accuracy",
    "own_errors_caught",
    "own_errors_fixed",
)
_HEADLINES = (*_RATES, "tokens_per_reply")
# Each arm makes its own errors, so these rates are of different problems and cannot be paired.
_UNPAIRED = ("own_errors_caught", "own_errors_fixed")
_GRADED = ("accuracy", "first_attempt_accuracy", "planted_recovered", "twin_accuracy")
_DISTINCT_ENOUGH = 0.75
_GAIN_CAPTION = "The gain is mended minus control, on the same problems."
_LOSS_NOT_JUDGED = (
    "The verdict does not use the loss on clean replies. They are scored without the teacher's checks, "
    "which the mended model expects, so its loss is too high."
)

Columns = Mapping[str, Findings]


def mend_report(run: GradedRun) -> tuple[dict[str, Estimate], Report]:
    assert run.harm is not None
    columns = {arm: run.findings(arm) for arm in ARMS}
    for arm, habits in run.harm.by_arm.items():
        columns[arm].extend(habits.findings)
    columns[GAIN] = _gains(columns["mended"], columns["control"], run.harm)
    evidence = _trusted(columns[GAIN].metrics, run)
    harm = Harm.of(evidence, columns["control"].metrics)
    logs = {arm: log for arm in ARMS[1:] if (log := TrainingLog.load(run.folder.path / ADAPTERS[arm]))}
    for arm, log in logs.items():
        for name, total in (("tokens", log.tokens), ("examples", log.examples)):
            columns[arm].add(f"training_{name}", Estimate.total(total, log.examples), f"Training {name}")
    tables, charts = _figures(columns, harm)
    curves = {arm: log.losses for arm, log in logs.items()}
    notes = [
        f"{arm.capitalize()} model. {note}"
        for arm in ARMS
        for note in columns[arm].notes
        if not _for_all(columns, note)
    ]
    report = Report(
        title=f"Mending {run.settings.model} on {run.settings.source_name}",
        verdict=[*verdict(columns, evidence, harm), *(run.judge.verdict if run.judge else ())],
        tables=[tables[0], *_judge_table(run.judge), *tables[1:]] if tables else [],
        charts=[*charts, LineChart("Training loss", "Tokens seen", "Loss per trained token", curves)],
        notes=[
            *(note for note in columns["mended"].notes if _for_all(columns, note)),
            *notes,
            *run.notes,
            *run.harm.notes,
            *([_LOSS_NOT_JUDGED] if _expects_teachers_checks(run) else ()),
            *(run.judge.notes if run.judge else ()),
            *_shared_openings(run),
            "Each arm was trained once. The intervals cover the choice of problems, not the training seed.",
        ],
        transcripts=[transcript for arm in reversed(ARMS) for transcript in columns[arm].transcripts],
        settings=run.shown_settings | {f"{arm} trained on": log.hardware for arm, log in logs.items()},
        next_command=next_command(run, harm),
    )
    metrics = {
        f"{column}/{name}": value for column in columns for name, value in columns[column].metrics.items()
    }
    judge = {f"{JUDGE}/{name}": value for name, value in run.judge.metrics.items()} if run.judge else {}
    return metrics | harm.metrics | judge, report


def _trusted(gains: Mapping[str, Estimate], run: GradedRun) -> dict[str, Estimate]:
    """The gains that a verdict may rest on: no biased loss, nor grades by a judge that fails known cases."""
    doubtful = {"clean_loss", f"clean_loss{REGRESSION}"} if _expects_teachers_checks(run) else set()
    if run.judge and not is_trusted(run.judge):
        for suffix, problems in (("", run.problems), (REGRESSION, stored_regression(run.folder))):
            if any(problem.kind == "open" for problem in problems):
                doubtful |= {name + suffix for name in _GRADED}
    return {name: gain for name, gain in gains.items() if name not in doubtful}


def _expects_teachers_checks(run: GradedRun) -> bool:
    return run.folder.config.get("checks_by") == "teacher"


def _judge_table(judge: Findings | None) -> list[Table]:
    if not judge or not judge.metrics:
        return []
    rows = [Row(name, judge.meanings[name], [estimate]) for name, estimate in judge.metrics.items()]
    caption = "These cases are easier than real replies, so the agreement is an upper bound."
    return [Table("The judge, on replies of known outcome", [JUDGE], rows, caption, in_terminal=True)]


def _shared_openings(run: GradedRun) -> list[str]:
    """Problems that open with the same fact tend to succeed or fail together."""
    notes = []
    worked = [problem for problem in run.problems if problem.steps and problem.kind != "open"]
    for family, unfamiliar in (("held-out", False), ("unfamiliar", True)):
        openings = [problem.steps[0].text for problem in worked if problem.unfamiliar == unfamiliar]
        if len(set(openings)) < _DISTINCT_ENOUGH * len(openings):
            notes.append(
                f"The {len(openings)} {family} problems open with only {len(set(openings))} distinct steps. "
                "The intervals treat the problems as independent, so they are too narrow for other steps."
            )
    return notes


def _for_all(columns: Columns, note: str) -> bool:
    return all(note in columns[arm].notes for arm in ARMS)


def _gains(mended: Findings, control: Findings, harm: HarmReading) -> Findings:
    gains = Findings()
    for name, outcomes in mended.outcomes.items():
        shared = [key for key in outcomes if key in control.outcomes.get(name, ())]
        if shared and name.partition("/")[0] not in _UNPAIRED:
            pairs = ([arm.outcomes[name][key] for key in shared] for arm in (mended, control))
            gains.add(name, paired_difference(*pairs), mended.meanings[name])
    theirs = harm.by_arm["control"].amounts
    for name, ours in harm.by_arm["mended"].amounts.items():
        if changes := [
            amount - theirs[name][key] for key, amount in ours.items() if key in theirs.get(name, ())
        ]:
            gains.add(name, mean(changes), mended.meanings[name])
    return gains


def _figures(columns: Columns, harm: Harm) -> tuple[list[Table], list[RateChart]]:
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
        *harm.tables(columns, meanings),
        table("Unfamiliar problems", [name + UNFAMILIAR for name in _HEADLINES]),
        table("Sampled at temperature 0.7", [f"{name}/t0.7" for name in _HEADLINES]),
    ]
    shown = {row.metric for table in tables for row in table.rows}
    tables.append(table("Every other figure", [name for name in meanings if name not in shown]))
    charts = [chart("Held-out problems", ""), chart("Unfamiliar problems", UNFAMILIAR)]
    return [table for table in tables if table.rows], [chart for chart in charts if chart.groups]
