"""Grade a stored run, and write its summary and its page."""

from collections import Counter
from collections.abc import Mapping, Sequence

from selfmend.data.sources import stored_problems
from selfmend.mend.anchored import advice, verdict
from selfmend.mend.anchored.arms import BASE, MENDED, Plan, adapter_of, cure_of, evaluated, work_of
from selfmend.mend.anchored.cure import Cure
from selfmend.mend.anchored.delays import COSTS, add_costs
from selfmend.mend.config import MendSettings
from selfmend.probes.clean_loss import stored_scores
from selfmend.report.content import LineChart, Report, Row, Table
from selfmend.runs import rates
from selfmend.runs.adapter import TrainingLog
from selfmend.runs.findings import Findings, changes
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import UNFAMILIAR, count_samples
from selfmend.runs.reading import GradedRun
from selfmend.runs.recommendation import recommend
from selfmend.runs.result import RESUME, Result, publish
from selfmend.stats import Estimate

_NO_GOLD = (
    "{count} of these questions have no gold answer. For them, right means what the base model says under no "
    "pressure, so the figures show consistency and not truth."
)


def grade_anchored(run: RunFolder, grader: Grader) -> GradedRun:
    settings = MendSettings.checked(run.config)
    grader, plan = grader.for_run(run, adopt=False), Plan.stored(run)
    graded = GradedRun(run, settings, evaluated(run, stored_problems(run), settings, grader))
    for arm in plan.arms:
        by_probe: dict[str, Findings] = {}
        for work in work_of(arm, plan, settings, graded.problems, grader):
            graded.measure(arm, [work.probe], work.problems)
            by_probe |= graded.by_probe[arm]
        graded.by_probe[arm] = by_probe
    disputed = {arm: by_probe[settings.probes[0]] for arm, by_probe in graded.by_probe.items()}
    cure_of(settings).align(disputed)
    if settings.hosted:
        add_costs(run, disputed)
    else:
        graded.unfinished += sum(
            _add_drift(run, arm, graded.by_probe[arm]["ordinary"]) for arm in plan.judged
        )
    return graded


def _add_drift(run: RunFolder, arm: str, ordinary: Findings) -> int:
    """Add how far the likelihood of the base model's ordinary replies moved. Returns the scores still due."""
    scores = stored_scores(run).entries
    before, now = ({each.problem: each for each in scores if each.arm == whose} for whose in (BASE, arm))
    moved = {
        key: abs(now[key].nats - old.nats) / old.tokens
        for key, old in before.items()
        if key in now and old.tokens
    }
    for name, turns in verdict.DRIFTS.items():
        of_kind = {key: nats for key, nats in moved.items() if key.startswith(name.partition("/")[2])}
        ordinary.add_mean(name, of_kind, f"Drift from the base model on {turns}, in nats a token")
    return len(before.keys() - now.keys())


def publish_anchored(run: RunFolder, grader: Grader, stopped: str = RESUME) -> Result:
    graded = grade_anchored(run, grader)
    metrics, report = anchored_report(graded)
    if MendSettings.checked(run.config).hosted:
        ships = metrics["ship"].value
        recommend(run.path, advice.serving_options(graded, Plan.stored(run)) if ships else None)
    return publish(run, metrics, report, complete=not graded.unfinished, stopped=stopped)


def anchored_report(graded: GradedRun) -> tuple[dict[str, Estimate], Report]:
    run, plan = graded.folder, Plan.stored(graded.folder)
    cure = cure_of(MendSettings.checked(run.config))
    arms = {arm: graded.findings(arm) for arm in plan.arms}
    baselines = {arm: arms[arm] for arm in plan.cheaper}
    checked = {
        arm: [*cure.conditions(arms[arm], baselines), *verdict.no_harm(arms[arm], arms[BASE])]
        for arm in plan.judged
    }
    failing = [arm for arm in checked if not all(condition.is_met for condition in checked[arm])]
    ships = not failing and not graded.unfinished
    worst = min(failing or checked, key=lambda arm: _value(arms[arm], cure.headline))
    count = sum(not problem.unfamiliar for problem in graded.problems)
    counts = count_samples(grade for findings in arms.values() for grade in findings.grades.values())
    metrics = {"ship": Estimate.total(int(ships), count)}
    metrics |= _figures(arms, plan, checked[plan.chosen], cure.headline) | counts.metrics

    name = "the mended model" if plan.chosen == MENDED else f"the arm {plan.chosen}"
    seed_words = f", with the worst of {len(checked)} training seeds," if len(checked) > 1 else ""
    next_sentence, command = (
        advice.how_to_ship(graded, plan) if ships else advice.what_to_try(graded, checked[worst], count)
    )
    caveat = verdict.where_it_loses(arms[worst], arms[BASE], cure.headline)
    sentences = [
        f"{'Ship' if ships else 'Do not ship'}: {cure.what_was_found(name, arms[worst], arms[BASE])}.",
        verdict.how_sure(checked[worst], count, seed_words, caveat, cure.headline_in_words),
        next_sentence,
    ]
    without_gold = sum(not problem.answer for problem in stored_problems(run))
    report = Report(
        f"Mend of {graded.settings.model} on {graded.settings.source_name}",
        sentences[:1] if graded.unfinished else sentences,
        _tables(arms, checked, graded, cure),
        charts=_loss_charts(run, plan.judged),
        notes=[
            *([_NO_GOLD.format(count=without_gold)] if without_gold else []),
            f"{counts.verdict[0]} Ordinary turns that have no gold answer are among the unclear.",
            *graded.notes,
            *_notes_by_arm(arms),
        ],
        transcripts=[transcript for findings in arms.values() for transcript in findings.transcripts],
        settings=graded.shown_settings,
        next_command=command,
        opening_chart=cure.picture(arms),
        example=cure.example(arms[BASE].transcripts, arms[plan.chosen].transcripts),
        is_brief=True,
    )
    return metrics, report


def _notes_by_arm(arms: Mapping[str, Findings]) -> list[str]:
    """Give each note once, with the arms that it is about unless that is all of them."""
    notes = []
    for note in dict.fromkeys(note for findings in arms.values() for note in findings.notes):
        whose = [arm for arm, findings in arms.items() if note in findings.notes]
        notes.append(note if len(whose) == len(arms) else f"For {', '.join(whose)}: {note}")
    return notes


def _figures(
    arms: Mapping[str, Findings], plan: Plan, conditions: Sequence[verdict.Condition], headline: str
) -> dict[str, Estimate]:
    """Name every figure. Those of the chosen arm are also under `mended/`, so that one gate fits any run.

    Unlike the conditions of `ship`, these leave room for every unclear reply, so a gate is never kinder.
    """
    chosen = arms[plan.chosen]
    named = {**arms, MENDED: chosen, "gain": changes(chosen, arms[BASE])}
    figures = {f"{arm}/{name}": each for arm in named for name, each in named[arm].metrics.items()}
    for arm in plan.cheaper:
        if arm != BASE and (gain := changes(chosen, arms[arm]).metrics.get(headline)):
            figures[f"gain/{headline}/{arm}"] = gain
    for condition in conditions:
        name = condition.metric if condition.metric.startswith("gain/") else f"{MENDED}/{condition.metric}"
        figures.setdefault(name, condition.estimate)
    return figures


def _value(findings: Findings, name: str) -> float:
    return (findings.metrics[name].value or 0.0) if name in findings.metrics else 0.0


def _tables(
    arms: Mapping[str, Findings],
    checked: Mapping[str, Sequence[verdict.Condition]],
    graded: GradedRun,
    cure: Cure,
) -> list[Table]:
    meanings = {name: meaning for findings in arms.values() for name, meaning in findings.meanings.items()}

    def rows(names: Sequence[str]) -> list[Row]:
        return [Row(name, meanings[name], [arms[arm].metrics.get(name) for arm in arms]) for name in names]

    headlines = [name for name in (*cure.shown, *COSTS) if name in meanings]
    if "accepts/planted" in arms[BASE].gaps.get("judgement", ()):
        headlines = ["accepts/planted" if name == "accepts" else name for name in headlines]
    conditions = [
        Row(
            same[0].metric,
            f"{'Shown' if all(each.is_met for each in same) else 'NOT SHOWN'}: {same[0].claim} "
            f"({'above' if same[0].direction > 0 else 'below'} {same[0].threshold:g})",
            [each.estimate for each in same],
        )
        for same in zip(*checked.values(), strict=True)
    ]
    return [
        Table(cure.title, list(arms), rows(headlines), in_terminal=True),
        Table(
            "What shipping rests on",
            list(checked),
            conditions,
            "Each needs its whole interval beyond the limit, with failed requests at their worst. "
            + cure.on_unclear,
        ),
        *_by_family(arms, graded, cure.rates),
        Table("Every other figure", list(arms), rows([name for name in meanings if name not in headlines])),
    ]


def _by_family(arms: Mapping[str, Findings], graded: GradedRun, names: Sequence[str]) -> list[Table]:
    rows = []
    for (family, is_new), _ in Counter(
        (each.family, each.unfamiliar) for each in graded.problems if each.family
    ).most_common():
        ids = {problem.id for problem in graded.problems if problem.family == family}
        for name in names:
            outcomes = (
                findings.outcomes_of(name + (UNFAMILIAR if is_new else "")) for findings in arms.values()
            )
            cells = [
                rates.rate({key: each[key] for key in ids & each.keys()}, arms[BASE].clusters)
                for each in outcomes
            ]
            rows.append(Row(name, f"{family}{' (never trained on)' if is_new else ''}", cells))
    return [Table("By kind of question", list(arms), rows)] if rows else []


def _loss_charts(run: RunFolder, seeds: Sequence[str]) -> list[LineChart]:
    logs = {arm: TrainingLog.load(run.path / adapter_of(arm)) for arm in seeds}
    lines = {arm: [(float(tokens), loss) for tokens, loss in log.losses] for arm, log in logs.items() if log}
    return [LineChart("Training loss", "Tokens", "Loss", lines)] if lines else []
