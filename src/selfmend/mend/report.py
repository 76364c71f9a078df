"""Grade and publish a stored mend, by the kind of its recipe."""

from dataclasses import replace

from selfmend.mend.anchored.arms import Plan
from selfmend.mend.anchored.delays import COSTS
from selfmend.mend.anchored.report import anchored_report, grade_anchored, publish_anchored
from selfmend.mend.anchored.self_correct import Prefills
from selfmend.mend.config import MendSettings
from selfmend.mend.worked.figures import grade_worked
from selfmend.mend.worked.report import publish_worked, worked_report
from selfmend.probes.catalogue import PROBES
from selfmend.probes.habits import HABITS
from selfmend.probes.ordinary import Ordinary
from selfmend.repair.voting import Voting
from selfmend.report.content import Report
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.judge import Judging
from selfmend.runs.metric_names import MetricNames, stems_of
from selfmend.runs.reading import GradedRun
from selfmend.runs.result import Result

# Those that no probe declares.
_OWN_METRICS = (
    *("clean_loss", "drift", "length_ratio", "shown", "not_ruled_out"),
    *("training_examples", "training_tokens", "sampling_tokens"),
)


def grade_mend(folder: RunFolder, grader: Grader) -> GradedRun:
    """Grade a mend of any recipe. The arm that it would ship is also found under the name `mended`."""
    if not _is_anchored(folder):
        return grade_worked(folder, grader)
    graded = grade_anchored(folder, grader)
    graded.by_probe["mended"] = graded.by_probe[Plan.stored(folder).chosen]
    return graded


def publish_mend(folder: RunFolder, grader: Grader) -> Result:
    return publish_anchored(folder, grader) if _is_anchored(folder) else publish_worked(folder, grader)


def finished_report(folder: RunFolder) -> Report | None:
    """Build what a finished mend found, without its advice, and write nothing. None if it is unfinished."""
    grader = Grader().for_run(folder)
    if not _is_anchored(folder):
        worked = grade_worked(folder, grader)
        return None if worked.unfinished else worked_report(worked)[1]
    graded = grade_anchored(folder, grader)
    _, report = anchored_report(graded)
    return None if graded.unfinished else replace(report, verdict=report.verdict[:-1])


def metric_names() -> MetricNames | None:
    """Name the metrics of every recipe. None if a probe declares nothing, and so may report anything."""
    if not all(map(stems_of, PROBES.values())):
        return None
    of_probes = stems_of(*PROBES.values(), Ordinary, Prefills, Voting, Judging)
    return MetricNames([*of_probes, *HABITS, *COSTS, *_OWN_METRICS], "mended", without_arm=["ship"])


def _is_anchored(folder: RunFolder) -> bool:
    return MendSettings.checked(folder.config).is_anchored
