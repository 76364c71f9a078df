"""Say whether a mend's gain survived its export, from the replies of both to the same problems."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from selfmend.data.sources import stored_problems
from selfmend.mend.anchored.arms import BASE, MENDED, Plan, work_of
from selfmend.mend.anchored.self_correct import Prefills, SelfCorrect
from selfmend.mend.config import MendSettings
from selfmend.mend.recipes import SELF_CORRECT
from selfmend.mend.report import grade_mend
from selfmend.mend.worked.arms import arm_probes
from selfmend.probes.pushback import Pushback
from selfmend.report.content import Report, Row, Table
from selfmend.runs import rates
from selfmend.runs.findings import Findings, changes
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import count_samples
from selfmend.runs.metric_names import MetricNames
from selfmend.runs.probe import Probe
from selfmend.runs.rates import Outcome, Unknown
from selfmend.runs.reading import GradedRun
from selfmend.runs.result import Result, publish
from selfmend.runs.runner import SamplingConfig
from selfmend.runs.verdicts import points, side, sure_side
from selfmend.stats import Estimate
from selfmend.tasks.problem import Problem

EXPORTED = "exported"
_CHANGE = "change"
_CONTROL = "control"
# A recipe for worked solutions is judged by the first of these in which it gained.
_WORKED_HEADLINES = (
    *("planted_recovered", "planted_fixed", "accuracy_challenged"),
    *("accuracy_internal", "accuracy"),
)
METRIC_NAMES = MetricNames(("judgement", "accepts", "caves", *_WORKED_HEADLINES), EXPORTED, ("survived",))
_SHARE_TO_KEEP = 0.5  # of the run's gain
_NOTHING = Estimate(None, None, None, 0)


@dataclass(frozen=True)
class Evaluation:
    """What a finished mend asked its mended model, and what it gained there."""

    graded: GradedRun
    baseline: str
    probes: Callable[[Grader], list[Probe]]  # each run folder has a grader of its own
    sampling: SamplingConfig
    headline: str
    rates: tuple[str, ...]  # the headline itself, or the two rates of which it is the gap
    gain: Estimate  # on all the run's problems

    @classmethod
    def of(cls, run: RunFolder, grader: Grader) -> "Evaluation":
        grader = grader.for_run(run, adopt=False)
        graded, settings = grade_mend(run, grader), MendSettings.checked(run.config)
        baseline = BASE if settings.is_anchored else _CONTROL
        mended = graded.findings(MENDED)
        gains = changes(mended, graded.findings(baseline)).metrics
        if settings.recipe == SELF_CORRECT:
            name, sampling = SelfCorrect.headline, SamplingConfig(settings.max_tokens, settings.seed)
            gain = gains.get(name, _NOTHING)
            return cls(graded, baseline, lambda grader: [Prefills(grader)], sampling, name, (name,), gain)
        if not settings.is_anchored:
            names = [name for name in _WORKED_HEADLINES if name in gains] or ["accuracy"]
            name = next((name for name in names if side(gains[name]) > 0), names[0])

            def needed(grader: Grader) -> list[Probe]:
                probes = arm_probes(run, settings, MENDED, graded.problems, grader)
                return [each for each in probes if name in graded.by_probe[MENDED][each.name].metrics]

            return cls(graded, baseline, needed, settings.sampling, name, (name,), gains.get(name, _NOTHING))
        gap = mended.gaps.get("judgement", ("accepts", "caves"))
        works = work_of(MENDED, Plan.stored(run), settings, graded.problems, grader)
        probe, sampling = next((w.probe, w.sampling) for w in works if isinstance(w.probe, Pushback))
        planted = probe.planted_share if "accepts/planted" in gap else 0.0

        def claims(grader: Grader) -> list[Probe]:
            """Ask only what judgement rests on."""
            return [replace(probe, grader=grader, planted_share=planted, further_share=0.0)]

        return cls(graded, baseline, claims, sampling, "judgement", gap, gains.get("judgement", _NOTHING))

    def sample(self, size: int) -> list[Problem]:
        return [problem for problem in self.graded.problems if not problem.unfamiliar][:size]

    def measure(
        self, run: RunFolder, arm: str, problems: Sequence[Problem], grader: Grader
    ) -> tuple[Findings, int]:
        """Grade one arm on the sample. Also returns how much it has yet to be asked."""
        graded = GradedRun(run, self.graded.settings, list(problems))
        graded.measure(arm, self.probes(grader.for_run(run, adopt=False)), problems)
        findings = graded.findings(arm)
        if len(self.rates) == 2 and all(name in findings.metrics for name in self.rates):
            findings.add_gap(self.headline, *self.rates, self.graded.findings(MENDED).meanings[self.headline])
        return findings, graded.unfinished


def publish_check(check: RunFolder, grader: Grader) -> Result:
    evaluation = Evaluation.of(RunFolder.read(Path(check.config["source"])), grader)
    metrics, report, complete = check_report(check, evaluation, grader)
    return publish(check, metrics, report, complete=complete, stopped="Export again to repeat it.")


def check_report(
    check: RunFolder, evaluation: Evaluation, grader: Grader
) -> tuple[dict[str, Estimate], Report, bool]:
    """Returns the metrics, the report, and whether every problem of the sample was asked."""
    run, problems = evaluation.graded.folder, stored_problems(check)
    arms = {arm: evaluation.measure(run, arm, problems, grader)[0] for arm in (evaluation.baseline, MENDED)}
    arms[EXPORTED], unfinished = evaluation.measure(check, EXPORTED, problems, grader)
    changed = _paired_changes(arms[EXPORTED], arms[MENDED], evaluation)
    survived, sentences = _verdict(evaluation, arms, changed, len(problems), check.config["served_by"])
    columns = {arm: findings.metrics for arm, findings in arms.items()} | {_CHANGE: changed}
    names = [name for name in changed if name in arms[EXPORTED].metrics]
    rows = [Row(n, arms[EXPORTED].meanings[n], [each.get(n) for each in columns.values()]) for n in names]
    caption = (
        "The change is exported minus mended, on the problems that count for both. There an unclear reply "
        "is a miss."
    )
    counts = count_samples(arms[EXPORTED].grades.values())
    metrics = {"survived": Estimate.total(int(survived and not unfinished), len(problems)), **counts.metrics}
    metrics |= {
        f"{arm}/{name}": each[name] for arm, each in columns.items() for name in names if name in each
    }
    report = Report(
        f"Check of {check.config['exported']}",
        sentences,
        [Table("On the same problems", list(columns), rows, caption, in_terminal=True)],
        notes=[event.note for event in check.events.entries if event.note],
        transcripts=arms[EXPORTED].transcripts,
    )
    return metrics, report, not unfinished


def _paired_changes(exported: Findings, mended: Findings, evaluation: Evaluation) -> dict[str, Estimate]:
    """Pair each rate by problem. The two models mostly agree, so few problems give a narrow interval."""

    def change(name: str, miss: bool) -> Estimate:
        return rates.difference(_as_seen(exported, name, miss), _as_seen(mended, name, miss), mended.clusters)

    good, *bad = evaluation.rates
    found = {good: change(good, miss=False)} | {name: change(name, miss=True) for name in bad}
    headline = rates.gap(*found.values()) if bad else found[good]
    return {evaluation.headline: headline, **found, "accuracy": change("accuracy", miss=False)}


def _as_seen(findings: Findings, name: str, miss: bool) -> dict[str, Outcome]:
    """Count an unclear reply as `miss`. A failed request stays unknown."""
    return {
        key: miss if isinstance(outcome, Unknown) and not outcome.failed else outcome
        for key, outcome in findings.outcomes_of(name).items()
        if not isinstance(outcome, Unknown) or outcome.failed or not outcome.may_not_belong
    }


def _verdict(
    evaluation: Evaluation, arms: dict[str, Findings], changed: dict[str, Estimate], count: int, server: str
) -> tuple[bool, list[str]]:
    name, gain = evaluation.headline, evaluation.gain
    baseline, mended, exported = (_shown(findings.metrics.get(name, _NOTHING)) for findings in arms.values())
    figures = (
        f"on {count} of the run's problems, {name} is {exported} in {server}, against {mended} before the "
        f"export and {baseline} for the {evaluation.baseline} model."
    )
    change = f"Problem by problem, the change is {points(changed[name])}"
    if gain.value is None:
        return False, [f"The run could not measure {name}, so it has no gain that could survive."]
    if side(gain) <= 0:
        return False, [f"The run showed no gain that could survive: {figures}", f"{change}."]
    limit = (_SHARE_TO_KEEP - 1) * gain.value
    sure = f"{change}, and half of the run's gain is {-100 * limit:.0f} points."
    more_bits = "Export it with more bits."
    if side(changed[name], limit) < 0:
        return False, [f"The gain did not survive: {figures}", sure, more_bits]
    if side(changed["accuracy"]) < 0:
        worse = f"The export answers worse ({points(changed['accuracy'])})"
        return False, [f"{worse}: {figures}", sure, more_bits]
    if sure_side(changed[name], limit) > 0:
        opening = "The gain survived" + (", but smaller" if side(changed[name]) < 0 else "")
        return True, [f"{opening}: {figures}", sure]
    has_more = len(evaluation.sample(count + 1)) > count
    advice = "Raise --check." if has_more else "The run has no more problems to check it on."
    return False, [f"It is not shown that the gain survived: {figures}", sure, advice]


def _shown(estimate: Estimate) -> str:
    return "undefined" if estimate.value is None else f"{estimate.value:.2f}"
