"""The summary and the page of a `faults` run."""

from selfmend.audit.marking import Marker
from selfmend.runs.folder import RunFolder
from selfmend.workflows.result import Result


def publish_faults(run: RunFolder, marker: Marker) -> Result:
    raise NotImplementedError
