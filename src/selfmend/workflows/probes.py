"""The probes that a run's settings call for."""

from selfmend.audit.blind_spot import BlindSpot
from selfmend.audit.challenge import Challenge
from selfmend.audit.marking import Marker
from selfmend.audit.own_errors import OwnErrors
from selfmend.audit.planted import Planted
from selfmend.audit.probe import Probe
from selfmend.errors import SelfmendError
from selfmend.workflows.settings import AuditSettings, Settings


def all_probes(settings: AuditSettings, marker: Marker) -> list[Probe]:
    return [
        BlindSpot(marker, settings.markers),
        Challenge(marker, settings.openers, settings.rounds, settings.repeat_question),
        *mend_probes(settings, marker),
    ]


def audit_probes(settings: AuditSettings, marker: Marker) -> list[Probe]:
    probes = all_probes(settings, marker)
    names = [probe.name for probe in probes]
    if unknown := [name for name in settings.probes if name not in names]:
        raise SelfmendError(f"Unknown probe {unknown[0]!r}. Use one of: {', '.join(names)}.")
    return [probe for probe in probes if probe.name in (settings.probes or names)]


def mend_probes(settings: Settings, marker: Marker) -> list[Probe]:
    return [Planted(marker, settings.seed, settings.plant_at), OwnErrors(marker, settings.judge)]
