"""`mend --dry-run`: check the data, and state the plan with its time, memory and cost. No weights load."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from selfmend.mend.anchored import hosted
from selfmend.mend.anchored.arms import HOSTED_ARMS, POLICIES, Plan, Work, cure_of, work_of
from selfmend.mend.anchored.asking import trial_of
from selfmend.mend.anchored.data import Splits, choose_splits, ordinary_problems
from selfmend.mend.anchored.own_answers import FirstReply
from selfmend.mend.config import MendSettings
from selfmend.mend.recipes import STAGED_RECIPES, find_mend_recipe
from selfmend.mend.worked.arms import RIVALS, arm_problems, arms_of
from selfmend.probes.catalogue import audit_probes
from selfmend.repair.weigh import MOST_REQUESTS
from selfmend.report.content import Report
from selfmend.runs.dry_run import cpu_seconds, duration, forecast
from selfmend.runs.grader import Grader
from selfmend.runs.result import Result
from selfmend.runs.runner import fit_jobs
from selfmend.stats import Estimate

if TYPE_CHECKING:
    from selfmend.models.local.checkpoint import Checkpoint

# About, for the time. A local model reads only what is new in a conversation.
_SHORT_REPLY_TOKENS, _WORKED_REPLY_TOKENS, _NEW_PROMPT_TOKENS = 25, 120, 40


@dataclass
class _Estimates:
    settings: MendSettings
    notes: list[str] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)

    async def add_requests(self, work: Work, times: int = 1) -> None:
        """Count the requests of some work, and their tokens if every reply were as long as it may be."""
        expected = await forecast(fit_jobs([work.probe], work.problems), [work.sampling])
        read, written = expected.tokens(work.sampling.max_tokens)
        added = {"requests": expected.requests, "prompt_tokens": read, "completion_tokens": written}
        self.figures |= {name: self.figures.get(name, 0) + times * count for name, count in added.items()}

    def add_training(
        self, checkpoint: "Checkpoint", adapters: int, tokens: int, longest: int, reply_tokens: int
    ) -> None:
        """Add the memory and the time. Refuses, as the run would, if the memory is not there."""
        from selfmend.training.memory import GIB, Load, Shape, require_room

        settings, shape, hardware = (
            self.settings,
            Shape.of(checkpoint.outline()),
            self.settings.choose_hardware(),
        )
        load = Load(shape, settings.rank, longest, longest * settings.batch_size, full=settings.full)
        needed = require_room(load, hardware, hardware.free_bytes())
        requests = round(self.figures["requests"])
        written = requests * min(reply_tokens, settings.max_tokens)
        training = cpu_seconds(shape.parameters, trained=adapters * tokens)
        asking = cpu_seconds(shape.parameters, read=requests * _NEW_PROMPT_TOKENS, written=written)
        self.figures |= {"adapters": adapters, "training_tokens": adapters * tokens}
        self.figures |= {"memory_bytes": needed, "seconds": round(training + asking)}
        self.sentences += [
            f"Adapters to train: {adapters}, each on {tokens:,} tokens. Training needs about "
            f"{needed / GIB:.1f} GiB ({hardware}).",
            f"On one CPU core, training takes roughly {duration(training)}, and up to {requests:,} replies "
            f"take up to {duration(asking)}. More cores, or a GPU, take less.",
        ]

    def add_cost(self) -> None:
        requests, read, written = (
            round(self.figures[name]) for name in ("requests", "prompt_tokens", "completion_tokens")
        )
        self.sentences.append(
            f"If all disputes last all rounds and all replies fill --max-tokens, it makes {requests:,} "
            f"requests, reads about {read:,} tokens and writes {written:,}. Most runs use far less."
        )
        if prices := self.settings.prices:
            self.figures["cost"] = cost = prices.of(read, written)
            self.sentences.append(f"At these prices that would cost {cost:,.4f}. --max-cost sets a limit.")
        else:
            self.sentences.append("For the cost, add --input-price and --output-price.")

    def add_plan(self, training: int, evaluation: int, arms: Sequence[str]) -> None:
        self.figures |= {"training_problems": training, "evaluation_problems": evaluation}
        self.sentences.append(
            f"The recipe {self.settings.recipe} would make lessons from {training:,} problems, and measure "
            f"the arms {', '.join(arms)} on {evaluation:,} others."
        )


async def plan_mend(settings: MendSettings) -> Result:
    estimates = _Estimates(settings)
    if not settings.is_anchored:
        await _plan_on_worked_solutions(estimates)
    elif settings.hosted:
        await _plan_hosted(estimates)
    else:
        await _plan_anchored(estimates)
    if settings.hosted or settings.prices:
        estimates.add_cost()
    verdict = ["Dry run: the data can be used. No weights were loaded, and nothing was sent or written."]
    count = round(estimates.figures["evaluation_problems"])
    metrics = {name: Estimate(value, value, value, count) for name, value in estimates.figures.items()}
    return Result(
        None, metrics, False, Report("Dry run", verdict + estimates.sentences, [], notes=estimates.notes)
    )


async def _plan_hosted(estimates: _Estimates) -> None:
    splits = hosted.lesson_questions(choose_splits(estimates.settings, estimates.notes.append))
    await _add_anchored_requests(
        estimates, splits, Plan(HOSTED_ARMS, HOSTED_ARMS[-1]), len(splits.development)
    )


async def _plan_anchored(estimates: _Estimates) -> None:
    from selfmend.mend.anchored import run
    from selfmend.models.local.checkpoint import Checkpoint

    settings = estimates.settings
    splits = run.within_budget(choose_splits(settings, estimates.notes.append), settings)
    plan, checkpoint = Plan.first(settings), Checkpoint.find(settings.model)
    checkpoint.load_renderer(thinking=False)  # refuses a model that has no chat template
    await _add_anchored_requests(estimates, splits, plan, run.PROMPT_TRIALS)
    asked = await forecast(fit_jobs([FirstReply()], splits.training), [settings.sampling])
    mean_prompt = asked.prompt_tokens // asked.requests
    tokens, longest = run.lesson_sizes(settings, len(splits.training), mean_prompt)
    estimates.add_training(
        checkpoint, len(plan.arms) - len(plan.cheaper), tokens, longest, _SHORT_REPLY_TOKENS
    )


async def _add_anchored_requests(estimates: _Estimates, splits: Splits, plan: Plan, trials: int) -> None:
    settings, grader, cure = estimates.settings, Grader(), cure_of(estimates.settings)
    estimates.add_plan(len({each.id for each in splits.training}), len(splits.evaluation), plan.arms)
    sampled = [*splits.to_sample, *ordinary_problems(settings, "training")]
    await estimates.add_requests(Work(FirstReply(), sampled, settings.sampling))
    trial = trial_of(settings, cure.ready(splits.development[:trials], settings), grader)
    await estimates.add_requests(trial, len(cure.prompts) + settings.hosted * len(POLICIES) * MOST_REQUESTS)
    for arm in plan.arms:
        for work in work_of(arm, plan, settings, cure.ready(splits.evaluation, settings), grader):
            await estimates.add_requests(work, MOST_REQUESTS if arm in POLICIES else 1)


async def _plan_on_worked_solutions(estimates: _Estimates) -> None:
    from selfmend.mend.worked.data import prepare
    from selfmend.records.examples import size

    data = prepare(estimates.settings)
    settings = estimates.settings = data.settings
    estimates.notes += data.notes
    estimates.add_plan(len(data.training), len(data.problems), arms_of(settings))
    for arm in arms_of(settings):
        asked = replace(settings, probes=("own-errors",)) if arm in RIVALS else settings
        for probe in audit_probes(asked, Grader()):
            work = Work(probe, arm_problems(settings, arm, data.problems), settings.sampling)
            await estimates.add_requests(work, 1 if arm == "base" else settings.seeds)
    adapters = settings.seeds * (2 + ("route" in settings.arms))
    longest = max(len(example.tokens) for example in data.sets.mended)
    estimates.add_training(data.checkpoint, adapters, size(data.sets.mended), longest, _WORKED_REPLY_TOKENS)
    is_staged = find_mend_recipe(settings.recipe).name in STAGED_RECIPES
    if settings.regression or "vote" in settings.arms or is_staged:
        estimates.notes.append("Samples for training, further votes and --regression are not in the time.")
