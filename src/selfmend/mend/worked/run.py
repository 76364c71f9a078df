"""Train on correction records and on plain examples, and audit both beside the base model."""

from contextlib import AsyncExitStack
from dataclasses import replace

from selfmend.mend.config import MendSettings
from selfmend.mend.staged.drills import train_route
from selfmend.mend.worked.additions import (
    add_judge,
    add_regression,
    has_open_problems,
    judge_replies,
    open_judge,
    stored_judge,
)
from selfmend.mend.worked.arms import ADAPTERS, adapter_of, arms_of, evaluate_arm
from selfmend.mend.worked.context import TrainingContext
from selfmend.mend.worked.data import MendData, prepare_or_resume
from selfmend.mend.worked.report import publish_worked
from selfmend.mend.worked.seeds import repeat_folder
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.model import LocalModel
from selfmend.runs.driver import open_run
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.result import Result
from selfmend.training.adapter import is_trained


async def run_worked(settings: MendSettings) -> Result:
    hardware = settings.choose_hardware()
    grader = Grader.from_settings(replace(settings, judge=None))  # a judge grades only the open replies here
    data = prepare_or_resume(settings, hardware)
    settings, problems = data.settings, data.problems
    async with AsyncExitStack() as stack:
        if judge := open_judge(settings, [*problems, *data.unrelated]):
            stack.push_async_callback(judge.close)
        run = stack.enter_context(open_run(settings, problems, **data.fingerprints(hardware)))
        grader = grader.for_run(run)
        await _train_arms(run, data, hardware, grader)
        if data.unrelated:
            add_regression(run, data.unrelated)
        if judge:
            add_judge(run, settings.judge or "", judge.identity)
        for text in data.notes:
            run.note(text)
        for arm in arms_of(settings):
            adapter = adapter_of(arm)
            weights = Checkpoint.find(str(run.path / adapter)) if adapter else data.checkpoint
            model = LocalModel(weights, hardware)
            try:
                await evaluate_arm(run, arm, model, data.writer.renderer, settings, problems, grader)
            finally:
                await model.close()
        if judge:
            await judge_replies(run, judge, settings, problems)
        elif earlier := stored_judge(run):
            advice = f"Repeat its command with --judge {earlier['model']} to finish it."
            return publish_worked(run, grader, advice)
        for repeat in range(1, settings.seeds):
            publish_worked(run, grader)  # so that there is a report to read meanwhile
            again = replace(settings, repeat=repeat, seeds=1, regression=None)
            again = again if has_open_problems(problems) else replace(again, judge=None)
            await run_worked(replace(again, out=repeat_folder(run.path, again.training_seed)))
        return publish_worked(run, grader)


async def _train_arms(run: RunFolder, data: MendData, hardware: Hardware, grader: Grader) -> None:
    for arm in ("mended", "control", *(["route"] if "route" in data.settings.arms else [])):
        if is_trained(run.path / ADAPTERS[arm]):
            continue
        context = TrainingContext(run, arm, data, hardware, grader)
        if arm == "control":
            await context.stage(data.sets.control)
        elif arm == "route":
            await train_route(context)
        else:
            await context.recipe.train(context)
