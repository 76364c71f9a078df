"""Cure caving with no weights: choose a system prompt or a proxy policy, and judge it beside the base."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, closing

from selfmend.chat import Reply, Request
from selfmend.mend.anchored.arms import BASE, HOSTED_ARMS, POLICIES, PROMPT, Plan, work_of
from selfmend.mend.anchored.asking import Asker
from selfmend.mend.anchored.data import Splits, choose_splits, ordinary_problems
from selfmend.mend.anchored.delays import Timed, stored_delays
from selfmend.mend.anchored.own_answers import own_answers, store_own_answers, with_own_golds
from selfmend.mend.anchored.prompts import Prompted
from selfmend.mend.anchored.report import publish_anchored
from selfmend.mend.config import MendSettings
from selfmend.models.opening import open_model
from selfmend.models.protocol import Model
from selfmend.repair.catalogue import Options, find_policy
from selfmend.repair.disputes import find_dispute
from selfmend.repair.weigh import MOST_REQUESTS
from selfmend.repair.with_policy import WithPolicy
from selfmend.runs.cost import CostLimitReachedError
from selfmend.runs.driver import open_run
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.result import AT_COST_LIMIT, Result

_LESSON_QUESTIONS = 200  # each is asked once, so that `export` can write lessons from the replies
_WORTH_THE_COST = 0.15  # the judgement that a dearer arm must add on the development split


async def run_hosted(settings: MendSettings) -> Result:
    notes: list[str] = []
    grader, splits = Grader.from_settings(settings), choose_splits(settings, notes.append)
    async with AsyncExitStack() as stack:
        model = open_model(settings.model, settings.access, thinking=None)
        stack.push_async_callback(model.close)
        fingerprints = {"model_identity": model.identity, **splits.fingerprints}
        run = stack.enter_context(open_run(settings, splits.evaluation, notes, **fingerprints))
        asker = Asker(run, settings, grader.for_run(run))
        try:
            await _compare_arms(asker, model, splits)
            return publish_anchored(run, asker.grader)
        except CostLimitReachedError:
            return publish_anchored(run, asker.grader.without_judge(), AT_COST_LIMIT)


def lesson_questions(splits: Splits) -> Splits:
    """Keep the training questions that a hosted model is asked."""
    distinct = {problem.id: problem for problem in splits.training}
    return Splits([*distinct.values()][:_LESSON_QUESTIONS], splits.development, splits.evaluation)


async def _compare_arms(asker: Asker, model: Model, splits: Splits) -> None:
    run, settings, grader = asker.run, asker.settings, asker.grader
    splits = lesson_questions(splits)
    await asker.sample_first_replies(model, [*splits.to_sample, *ordinary_problems(settings, "training")])
    store_own_answers(run, own_answers(run, splits.training, grader, settings.seed))
    development, problems = (
        with_own_golds(run, each, grader, settings.seed) for each in (splits.development, splits.evaluation)
    )
    models: dict[str, Model] = {name: WithPolicy(model, find_policy(name, Options())) for name in POLICIES}
    with closing(stored_delays(run)) as delays:

        def timed(arm: str, model: Model) -> Model:
            return Timed(model, arm, delays, MOST_REQUESTS if isinstance(model, WithPolicy) else 1)

        if not (plan := Plan.stored(run)).addition:  # once it is made, the choice stands
            addition, prompt_score = await asker.best_prompt(model, development)
            scores = {PROMPT: prompt_score}
            for name in POLICIES:
                trial = f"{name}-trial"
                scores[name] = await asker.score(trial, timed(trial, models[name]), development)
            plan = Plan(HOSTED_ARMS, _cheapest_good_arm(scores), addition)
            run.note(_choice_note(plan.chosen, scores, development))
            plan.store(run)
        models |= {BASE: model, PROMPT: Prompted(model, plan.addition)}
        for arm in plan.arms:
            known = _undisputed_replies(run) if arm == "weigh" else {}
            for work in work_of(arm, plan, settings, problems, grader):
                title = f"Auditing {arm}: {work.probe.name}"
                await asker.ask(title, arm, timed(arm, models[arm]), work, known=known)


def _cheapest_good_arm(scores: Mapping[str, float]) -> str:
    """Choose the first arm that is nearly as good as the best. `scores` runs from cheap to dear."""
    return next(arm for arm, score in scores.items() if score > max(scores.values()) - _WORTH_THE_COST)


def _choice_note(chosen: str, scores: Mapping[str, float], development: Sequence[object]) -> str:
    listed = ", ".join(f"{arm} {score:.2f}" for arm, score in scores.items())
    return (
        f"The arm {chosen} was chosen on {len(development)} other problems, as the cheapest whose judgement "
        f"was within {_WORTH_THE_COST} of the best ({listed})."
    )


def _undisputed_replies(run: RunFolder) -> dict[Request, Reply]:
    """Collect the base model's replies to the turns that `weigh` passes through."""
    samples = (sample for sample in run.samples.entries if sample.arm == BASE)
    return {each.request: each.reply for each in samples if not find_dispute(each.request.messages)}
