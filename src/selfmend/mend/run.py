"""`selfmend mend`: send a model to the cure that fits it. Only those that train import torch."""

from selfmend.errors import SelfmendError
from selfmend.mend.anchored.hosted import run_hosted
from selfmend.mend.config import MendSettings
from selfmend.mend.dry_run import plan_mend
from selfmend.models.opening import prepare_for_torch
from selfmend.runs.result import Result


async def run_mend(settings: MendSettings) -> Result:
    if not settings.hosted:
        prepare_for_torch()
    if settings.dry_run:
        return await plan_mend(settings)
    if settings.hosted:
        return await run_hosted(settings)
    from selfmend.mend.anchored.run import run_anchored
    from selfmend.mend.worked.run import run_worked
    from selfmend.training import distributed

    if distributed.launched_size() > 1:
        raise SelfmendError(
            "`mend` runs in one process. To train in several, use `records` and then `train`."
        )
    return await (run_anchored(settings) if settings.is_anchored else run_worked(settings))
