"""What the report of a mend says: three arms side by side, and the mended one against its control."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from selfmend.errors import SelfmendError
from selfmend.mend.worked import rivals
from selfmend.mend.worked.additions import stored_judge, stored_regression
from selfmend.mend.worked.arms import RIVALS
from selfmend.mend.worked.figures import GAIN, GradedMend, columns_of, grade_worked, training_logs
from selfmend.mend.worked.harm import SHOWN, Harm
from selfmend.mend.worked.seeds import across_seeds, graded_repeats, worst_of_seeds
from selfmend.mend.worked.verdict import next_command, verdict
from selfmend.probes.unrelated import REGRESSION
from selfmend.report.content import LineChart, RateChart, Report, Table
from selfmend.runs.findings import Findings, table_rows
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.judge import JUDGE, is_trusted
from selfmend.runs.measuring import UNFAMILIAR, count_samples
from selfmend.runs.probe import Metric, main_figures
from selfmend.runs.result import RESUME, Result, publish
from selfmend.stats import Estimate

_ALSO_SHOWN = ("planted_fixed", "right_steps_broken", "tokens_per_reply")  # beside the probes' headlines
_GRADED = ("accuracy", "first_attempt_accuracy", "planted_recovered", "twin_accuracy")
_GAIN_CAPTION = "The gain is mended minus control, on the same problems."
_LOSS_NOT_JUDGED = (
    "The verdict does not use the loss on clean replies. They are scored without the teacher's checks, "
    "which the mended model expects, so its loss is too high."
)

Columns = Mapping[str, Findings]


def publish_worked(folder: RunFolder, grader: Grader, stopped: str = RESUME) -> Result:
    run = grade_worked(folder, grader)
    return publish(folder, *worked_report(run), complete=not run.unfinished, stopped=stopped)


def worked_report(run: GradedMend) -> tuple[dict[str, Estimate], Report]:
    everything, logs = columns_of(run), training_logs(run)
    arms = {arm: found for arm, found in everything.items() if arm != GAIN}
    columns = {name: found for name, found in everything.items() if name not in RIVALS}
    notes = [note for note in columns["mended"].notes if _for_all(columns, note)]
    notes += [
        f"{arm.capitalize()} model. {note}" for arm in arms for note in arms[arm].notes if note not in notes
    ]
    if not run.unfinished and not run.folder.samples.entries:
        raise SelfmendError(f"No problem could be run. {' '.join(notes)}")

    repeats = graded_repeats(run)
    by_seed = {run.settings.seed: everything}
    by_seed |= {seed: columns_of(repeat) for seed, repeat in repeats.items() if not repeat.unfinished}
    harms = [Harm.of(_trusted(each[GAIN].metrics, run), each["control"].metrics) for each in by_seed.values()]
    harm, worst = Harm.worst_of(harms), worst_of_seeds(by_seed, run.declared)
    seed_metrics, seed_tables, seed_sentences = across_seeds(by_seed)
    counts = count_samples(
        grade for each in by_seed.values() for found in each.values() for grade in found.grades.values()
    )
    evidence = _trusted(worst[GAIN].metrics, run)
    sentences = verdict(worst, evidence, harm)
    if "accuracy" in evidence:
        sentences[1:1] = rivals.sentences(worst, worst[GAIN])
    sentences[1:1] = seed_sentences if sentences else []
    trained = [logs, *(training_logs(repeat) for repeat in repeats.values())]
    if faults := [each["mended"].fault for each in trained if "mended" in each and each["mended"].fault]:
        unfit = f"On the development split, no checkpoint was fit to keep: the best {faults[0]}."
        sentences = [*sentences, unfit] if harm.having(SHOWN) else [f"Do not ship. {unfit}", *sentences]

    tables, charts = _figures(columns, harms[0], run.declared)
    first = [*rivals.tables(arms, everything[GAIN]), *seed_tables, *tables[:1], *_judge_table(run.judge)]
    curves = {arm: log.losses for arm, log in logs.items()}
    judge = stored_judge(run.folder)
    report = Report(
        title=f"Mending {run.settings.model} on {run.settings.source_name}",
        verdict=[*sentences, *counts.verdict, *(run.judge.verdict if run.judge else ())],
        tables=[*first, *tables[1:]] if tables else [],
        charts=[
            *rivals.charts(arms),
            *charts,
            LineChart("Training loss", "Tokens seen", "Loss per trained token", curves),
        ],
        notes=[
            *notes,
            *run.notes,
            *([_LOSS_NOT_JUDGED] if _expects_teachers_checks(run) else ()),
            *(run.judge.notes if run.judge else ()),
            _seed_note(repeats),
        ],
        transcripts=[
            transcript
            for arm in sorted(arms, key=lambda arm: arm != "mended")
            for transcript in arms[arm].transcripts
        ],
        settings=run.shown_settings
        | ({"judge": judge["model"]} if judge else {})
        | {f"{arm} trained on": log.hardware for arm, log in logs.items()},
        next_command=next_command(run, harm, 1 + len(repeats)),
    )
    named = everything | ({JUDGE: run.judge} if run.judge else {})
    metrics = {f"{column}/{name}": value for column in named for name, value in named[column].metrics.items()}
    metrics |= harm.metrics | seed_metrics | counts.metrics
    return metrics, report


def _seed_note(repeats: Mapping[int, GradedMend]) -> str:
    waiting = [str(seed) for seed, repeat in repeats.items() if repeat.unfinished]
    note = (
        "Outside the table of seeds, the tables are the first seed's. Each other has its own folder."
        if len(repeats) > len(waiting)
        else "Each arm was trained once. The intervals cover the choice of problems, not the training seed."
    )
    return f"{note} Left out as unfinished: seed {', '.join(waiting)}." if waiting else note


def _trusted(gains: Mapping[str, Estimate], run: GradedMend) -> dict[str, Estimate]:
    """Keep the gains that a verdict may rest on: no biased loss, nor grades by an untrusted judge."""
    doubtful = {"clean_loss", f"clean_loss{REGRESSION}"} if _expects_teachers_checks(run) else set()
    if run.judge and not is_trusted(run.judge):
        for suffix, problems in (("", run.problems), (REGRESSION, stored_regression(run.folder))):
            if any(problem.kind == "open" for problem in problems):
                doubtful |= {name + suffix for name in _GRADED}
    return {name: gain for name, gain in gains.items() if name not in doubtful}


def _expects_teachers_checks(run: GradedMend) -> bool:
    return run.folder.config.get("checks_by") == "teacher"


def _judge_table(judge: Findings | None) -> list[Table]:
    if not judge or not judge.metrics:
        return []
    rows = table_rows([judge], judge.metrics)
    caption = "These cases are easier than real replies, so the agreement is an upper bound."
    return [Table("The judge, on replies of known outcome", [JUDGE], rows, caption, in_terminal=True)]


def _for_all(columns: Columns, note: str) -> bool:
    return all(note in found.notes for name, found in columns.items() if name != GAIN)


def _figures(columns: Columns, harm: Harm, declared: Sequence[Metric]) -> tuple[list[Table], list[RateChart]]:
    meanings = {name: meaning for found in columns.values() for name, meaning in found.meanings.items()}
    mended = columns["mended"]
    own = {name: figure for name, figure in mended.metrics.items() if UNFAMILIAR not in name}
    headlines = [*main_figures(own, declared), *_ALSO_SHOWN]
    rates = [name for name in headlines if name in mended.outcomes]

    def table(title: str, names: Iterable[str]) -> Table:
        return Table(title, list(columns), table_rows(columns.values(), names))

    def chart(title: str, suffix: str) -> RateChart:
        names = [name + suffix for name in rates if name + suffix in meanings]
        arms = {arm: found.metrics for arm, found in columns.items() if arm != GAIN}
        groups = {meanings[n]: {arm: found[n] for arm, found in arms.items() if n in found} for n in names}
        return RateChart(title, groups)

    main = table("Held-out problems", [*headlines, "training_tokens", "sampling_tokens"])
    tables = [
        replace(main, caption=_GAIN_CAPTION, in_terminal=True),
        *harm.tables(columns, meanings),
        table("Unfamiliar problems", [name + UNFAMILIAR for name in headlines]),
        table("Sampled at temperature 0.7", [f"{name}/t0.7" for name in headlines]),
    ]
    shown = {row.metric for table in tables for row in table.rows}
    tables.append(table("Every other figure", [name for name in meanings if name not in shown]))
    charts = [chart("Held-out problems", ""), chart("Unfamiliar problems", UNFAMILIAR)]
    return [table for table in tables if table.rows], [chart for chart in charts if chart.groups]
