"""Run one view of `explain` on a model, and on its adapter."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from selfmend.audit.marking import Marker
from selfmend.errors import SelfmendError
from selfmend.runs.folder import Event, RunFolder
from selfmend.workflows.explain_arm import Arm
from selfmend.workflows.explain_items import choose_problems
from selfmend.workflows.explain_report import is_finished, publish_explain
from selfmend.workflows.explain_settings import ExplainSettings
from selfmend.workflows.opening import Access, open_model
from selfmend.workflows.result import Result
from selfmend.workflows.settings import fingerprint


async def run_explain(settings: ExplainSettings, access: Access, out: str | Path | None) -> Result:
    if access.base_url and settings.view != "pact":
        raise SelfmendError(
            f"`explain {settings.view}` needs hidden states, which a server does not give. Load the model "
            "locally, without --base-url, or use `selfmend explain pact`."
        )
    _ = settings.lines  # refuses an empty opener
    notes: list[str] = []
    marker = Marker()
    problems = choose_problems(settings, marker, notes.append)
    models = {arm: open_model(name, access, settings.thinking) for arm, name in settings.arms.items()}
    identities = zip(("model_identity", "adapter_identity"), models.values(), strict=False)
    config = settings.config(
        **{key: model.identity for key, model in identities}, problems_hash=fingerprint(problems)
    )
    try:
        with RunFolder.start(settings.folder(out, config), config, problems, settings.flags()) as run:
            for note in notes:
                run.note(note)
            for arm, model in models.items():
                if not is_finished(run, arm):
                    await _work_of(settings.view)(Arm(arm, model, run, problems, settings, access, marker))
                    run.events.append(Event(arm, settings.command))
                    await model.close()
            return publish_explain(run, marker)
    finally:
        for model in models.values():
            await model.close()


def _work_of(view: str) -> Callable[[Arm], Awaitable[None]]:
    """Imported late, since two of the views import torch."""
    if view == "lens":
        from selfmend.workflows.explain_lens import run_lens

        return run_lens
    if view == "steer":
        from selfmend.workflows.explain_steer import run_steer

        return run_steer
    from selfmend.workflows.explain_pact import run_pact

    return run_pact
