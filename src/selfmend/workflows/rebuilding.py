"""Rebuild the summary and the page of any stored run."""

from collections.abc import Callable

from selfmend.audit.marking import Marker
from selfmend.errors import SelfmendError
from selfmend.runs.folder import RunFolder
from selfmend.workflows.explain_report import publish_explain
from selfmend.workflows.faults_report import publish_faults
from selfmend.workflows.repair_report import publish_repair
from selfmend.workflows.result import Result, publish
from selfmend.workflows.study_report import publish_study
from selfmend.workflows.train_report import publish_train

_PUBLISHERS: dict[str, Callable[[RunFolder, Marker], Result]] = {
    "audit": publish,
    "mend": publish,
    "train": publish_train,
    "repair": publish_repair,
    "faults": publish_faults,
    "explain": publish_explain,
    "study": publish_study,
}


def rebuild(run: RunFolder, marker: Marker) -> Result:
    if (command := run.config["command"]) not in _PUBLISHERS:
        raise SelfmendError(f"{run.path} was written by `{command}`, which this selfmend cannot read.")
    return _PUBLISHERS[command](run, marker)
