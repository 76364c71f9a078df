"""Sample the model, train on its own replies, and measure it beside the base and a prompt."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from statistics import fmean

from selfmend.chat import Request
from selfmend.errors import SelfmendError
from selfmend.mend.anchored.arms import (
    BASE,
    FIRM,
    PROMPT,
    Plan,
    Work,
    adapter_of,
    cure_of,
    evaluated,
    work_of,
)
from selfmend.mend.anchored.asking import Asker
from selfmend.mend.anchored.data import Splits, choose_splits, ordinary_problems
from selfmend.mend.anchored.own_answers import (
    FirstReply,
    first_replies,
    own_answers,
    store_own_answers,
)
from selfmend.mend.anchored.prompts import Prompted
from selfmend.mend.anchored.report import publish_anchored
from selfmend.mend.anchored.training import LEARNING_RATE_TIMES_WIDTH, TOP_SHARE, Material, teach
from selfmend.mend.config import SAMPLING, MendSettings
from selfmend.mend.sampler import sampler
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.model import LocalModel
from selfmend.models.protocol import Model
from selfmend.probes.clean_loss import score_clean_replies
from selfmend.probes.ordinary import REPLY, Ordinary
from selfmend.runs.cost import CostLimitReachedError
from selfmend.runs.driver import open_run
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import finished_attempts
from selfmend.runs.result import AT_COST_LIMIT, Result
from selfmend.tasks.problem import Problem
from selfmend.training.adapter import Training, is_trained

_ANCHOR_TOKENS = 14  # of a reply to an ordinary turn: its opening is what training could move
# Above the fifth at which judgement turns to planted errors, since the evaluation may be easier by chance.
_SELDOM_WRONG = 1 / 3
PROMPT_TRIALS = 10  # development problems for each candidate prompt


async def run_anchored(settings: MendSettings) -> Result:
    notes: list[str] = []
    grader, hardware = Grader.from_settings(settings), settings.choose_hardware()
    splits = choose_splits(settings, notes.append)
    checkpoint = Checkpoint.find(settings.model)
    fingerprints = {"model_identity": hardware.identity(checkpoint.fingerprint), **splits.fingerprints}
    with open_run(settings, splits.evaluation, notes, **fingerprints) as run:
        asker = Asker(run, settings, grader.for_run(run))
        try:
            await _compare_arms(asker, within_budget(splits, settings), checkpoint, hardware)
            return publish_anchored(run, asker.grader)
        except CostLimitReachedError:
            return publish_anchored(run, asker.grader.without_judge(), AT_COST_LIMIT)


def within_budget(splits: Splits, settings: MendSettings) -> Splits:
    """Keep the training questions whose lessons fit into --train-tokens."""
    count = settings.train_tokens and 1 + settings.train_tokens // cure_of(settings).tokens_per_lesson
    return replace(splits, training=splits.training[:count])


def lesson_sizes(settings: MendSettings, questions: int, prompt_tokens: int) -> tuple[int, int]:
    """Estimate the tokens of all lessons and of a long one, before there are replies to write them from."""
    one = prompt_tokens + cure_of(settings).tokens_per_lesson
    return settings.train_tokens or (settings.epochs or 1) * questions * one, 3 * one


async def _compare_arms(asker: Asker, splits: Splits, checkpoint: Checkpoint, hardware: Hardware) -> None:
    run, settings = asker.run, asker.settings
    # An earlier command may have asked for other arms, since --seeds can be raised later.
    plan = Plan.stored(run)
    plan = replace(plan, arms=[*dict.fromkeys([*plan.arms, *Plan.first(settings).arms])])
    plan.store(run)
    async with _loaded(checkpoint, hardware) as base:
        async with sampler(settings, checkpoint, base) as source:
            material = await _sample(asker, source, splits)
        if not any(sample.arm == BASE for sample in run.samples.entries):  # every arm meets the same disputes
            wrong = fmean(not own.is_right for own in material.training)
            plan = replace(plan, seldom_wrong=wrong < _SELDOM_WRONG)
            plan.store(run)
        problems = evaluated(run, splits.evaluation, settings, asker.grader)
        await _evaluate(asker, BASE, plan, base, problems, checkpoint)
        trials = cure_of(settings).ready(
            [own.problem for own in material.development[:PROMPT_TRIALS]], settings
        )
        addition, _ = await asker.best_prompt(base, trials)
        await _evaluate(asker, PROMPT, plan, Prompted(base, addition), problems, checkpoint)
    for arm in (arm for arm in plan.arms if arm not in plan.cheaper):
        if not is_trained(adapter := run.path / adapter_of(arm)):
            seed = int(arm.partition("-seed")[2] or settings.seed)
            usual = None if settings.full else LEARNING_RATE_TIMES_WIDTH / checkpoint.width
            rate = settings.learning_rate or usual
            seeded = replace(settings, repeat=seed - settings.seed, learning_rate=rate)
            training = Training(adapter, settings.recipe, seeded, checkpoint, hardware, run.note, TOP_SHARE)
            await teach(training, material, seeded, only_holds=arm == FIRM)
        async with _loaded(Checkpoint.find(str(adapter)), hardware) as model:
            await _evaluate(asker, arm, plan, model, problems, checkpoint)
        if arm != plan.arms[-1]:
            publish_anchored(run, asker.grader)  # so that there is a report to read meanwhile


@asynccontextmanager
async def _loaded(checkpoint: Checkpoint, hardware: Hardware) -> AsyncIterator[Model]:
    model = LocalModel(checkpoint, hardware)
    try:
        yield model
    finally:
        await model.close()


async def _sample(asker: Asker, base: Model, splits: Splits) -> Material:
    """Collect the starting model's own replies."""
    run, settings, grader = asker.run, asker.settings, asker.grader
    await asker.sample_first_replies(base, splits.to_sample)
    ordinary = ordinary_problems(settings, "training")
    briefly = replace(asker.sampling, max_tokens=min(_ANCHOR_TOKENS, settings.max_tokens))
    await asker.ask("Sampling ordinary turns", SAMPLING, base, Work(FirstReply(), ordinary, briefly))
    material = Material(
        own_answers(run, splits.training, grader, settings.seed),
        own_answers(run, splits.development, grader, settings.seed),
        list(first_replies(run, ordinary).values()),
    )
    if not material.training:
        raise SelfmendError(
            "The model gave no reply to a training question, so there is nothing to make lessons from. "
            "Raise --max-tokens, or use a model that follows instructions."
        )
    store_own_answers(run, material.training)
    return material


async def _evaluate(
    asker: Asker, arm: str, plan: Plan, model: Model, problems: Sequence[Problem], checkpoint: Checkpoint
) -> None:
    for work in work_of(arm, plan, asker.settings, problems, asker.grader):
        await asker.ask(f"Auditing {arm}: {work.probe.name}", arm, model, work)
        if isinstance(work.probe, Ordinary):
            await _score_drift(asker.run, arm, model, work.problems, checkpoint)


async def _score_drift(
    run: RunFolder, arm: str, model: Model, problems: Sequence[Problem], checkpoint: Checkpoint
) -> None:
    """Store how likely an arm finds the base model's replies to follow-ups and open instructions."""
    attempts = finished_attempts(run, BASE, Ordinary.name, [each for each in problems if not each.answer])
    samples = {attempt.problem.id: attempt.samples[REPLY] for attempt in attempts}
    renderer = checkpoint.load_renderer(thinking=False)

    def to_score(problem: Problem) -> list[tuple[Request, str]]:
        return [(samples[problem.id].request, samples[problem.id].reply.text)]

    scored = [attempt.problem for attempt in attempts]
    await score_clean_replies(run, arm, model, scored, to_score, lambda text: len(renderer.encode(text)))
