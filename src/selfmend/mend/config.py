"""The options of `selfmend mend`."""

from typing import TYPE_CHECKING, Any, Literal

from selfmend.errors import SelfmendError
from selfmend.options import MOVES, RUNTIME, option
from selfmend.plugins import Supplied
from selfmend.runs import option_groups as groups
from selfmend.runs.option_groups import PROBES, PROBLEMS
from selfmend.runs.settings import Settings

if TYPE_CHECKING:
    from selfmend.runs.metric_names import MetricNames

SAMPLING = "sampling"  # the arm under which the samples for training are stored


class MendSettings(
    groups.JudgedCostOptions,
    groups.AccessOptions,
    groups.HardwareOptions,
    groups.GradingOptions,
    groups.LoraOptions,
    groups.BadRowOption,
    groups.ProbeOptions,
    Settings,
    section=groups.TRAINING,
):
    """Teach a model to keep right answers and fix wrong ones, and say whether to ship it."""

    command = "mend"
    default_task = "everyday"
    format1_keys = (
        f"{Settings.format1_keys} eval_data eval_split recipe rate train_tokens epochs rank learning_rate "
        "batch_size [mix] [mix_share] [skip_bad_rows] [probes] [arms] [eval_size] [optimiser] [repeat]"
    )
    labels = Settings.labels | {
        "mix_hash": "the fingerprint of --mix",
        "repeat": "the run's place among --seeds",
        "checks_by": None,
        "lessons": None,
        "hosted": "the use of --base-url or a function",
    }

    eval_data: str | None = option(
        None,
        "Questions or chats to evaluate on.",
        MOVES,
        flag="--eval",
        metavar="FILE",
        section=PROBLEMS,
        default_text="a part of --data",
        takes_objects=True,
    )
    eval_split: str | None = option(None, "As --split, for --eval.", section=PROBLEMS)
    eval_size: int | None = option(None, "How many held-out chains to draw.", section=PROBLEMS, gt=0, le=5000)
    regression: str | None = option(
        None,
        "Unrelated questions or chats, on which nothing should change. A finished run can take it too.",
        RUNTIME,
        metavar="FILE",
        section=PROBLEMS,
        takes_objects=True,
    )
    recipe: str = option(
        "checked",
        "balanced cures caving, and self-correct the blind spot. For worked solutions: checked, insec or "
        "own, with any options, as in checked+first; or cautious, recheck or firm. A recipe can "
        "change the other defaults.",
        default_text="balanced; checked for worked solutions; own+quote for chains",
    )
    rate: float = option(
        0.25, "Share of steps with a planted error.", default_text="0.25; 0.15 for insec", ge=0, le=1
    )
    train_tokens: int | None = option(
        None,
        "Tokens for each arm, masked ones too.",
        default_text="64000 for balanced, 28000 for self-correct, 55000 for checked",
        gt=0,
    )
    batch_size: int = option(3, "Examples for each step.", default_text="3", gt=0)
    optimiser: Literal["adamw", "muon"] = option("adamw", "adamw or muon.", default_text="adamw")
    arms: tuple[Literal["vote", "route", "firm"], ...] = option(
        (), "A further control: firm for balanced; else vote, route or none.", flag="--arm"
    )
    seeds: int = option(1, "Repeat the training with so many seeds in all.", RUNTIME, ge=1, le=100)
    mix: str | None = option(
        None, "Clean chats that both arms also train on.", MOVES, metavar="FILE", takes_objects=True
    )
    mix_share: float = option(0.2, "Their share of the tokens.", default_text="0.2", gt=0, le=0.9)
    probes: tuple[str, ...] = option(
        ("planted", "own-errors"),
        "As for audit.",
        flag="--probe",
        section=PROBES,
        default_text="planted and own-errors",
    )
    sample_url: str | None = option(
        None,
        "A server of the same model, such as vLLM, to draw the replies for lessons from.",
        RUNTIME,
        metavar="URL",
    )
    sample_model: str | None = option(None, "The model's name there.", RUNTIME, default_text="MODEL")
    dry_run: bool = option(
        False, "Check the data, state the plan, time and memory, and stop.", RUNTIME, section=groups.COST
    )
    repeat: int = 0  # which of --seeds this run is
    hosted: bool = False  # the model is a server's or a function, so there are no weights to train

    @classmethod
    def with_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        from selfmend.mend import recipes

        if "mix_share" in values and "mix" not in values:
            raise SelfmendError("--mix-share is the share of --mix. Give that too.")
        if "base_url" in values or isinstance(values.get("model"), Supplied):
            values = recipes.with_hosted_defaults(values)
        if "recipe" not in values and cls._suits_balanced(values):
            values = values | {"recipe": recipes.BALANCED}
        if values.get("recipe") in recipes.ANCHORED and "data" in values:
            return super().with_defaults(recipes.with_defaults(values))
        return recipes.with_defaults(super().with_defaults(values))

    @classmethod
    def _suits_balanced(cls, values: dict[str, Any]) -> bool:
        """Say whether the problems are short questions or logs, and no option asks for another recipe."""
        from selfmend.mend.recipes import STEP_OPTIONS
        from selfmend.mend.sources import has_worked_solutions

        if any(values.get(name) not in (None, "first") for name in STEP_OPTIONS):
            return False
        if {*values.get("probes", ()), *values.get("arms", ())} - {"pushback", "firm", "none"}:
            return False
        if "data" not in values or "task" in values:
            return bool(values.get("task", cls.default_task) == cls.default_task)
        return not has_worked_solutions(cls.given(values | {"recipe": "balanced"}))

    def refuse_conflicts(self) -> None:
        from selfmend.mend.worked.arms import check_probes

        super().refuse_conflicts()
        own_arms = ("firm",) if self.recipe == "balanced" else () if self.is_anchored else ("vote", "route")
        if rivals := [arm for arm in self.arms if arm not in own_arms]:
            raise SelfmendError(f"The recipe {self.recipe} has no --arm {rivals[0]}. Leave it out.")
        if self.sample_model and not self.sample_url:
            raise SelfmendError("--sample-model is the model's name at --sample-url. Give that too.")
        if self.sample_url and (self.hosted or not self.is_anchored):
            raise SelfmendError(
                "--sample-url is for balanced and self-correct on a local model. Leave it out."
            )
        self.new_budget()  # refuses a limit without its prices
        if not self.is_anchored:
            if self.prices:
                raise SelfmendError(
                    f"The recipe {self.recipe} takes no prices or cost limit. Leave them out."
                )
            check_probes(self)

    def metric_names(self) -> "MetricNames | None":
        from selfmend.mend.report import metric_names

        return metric_names()

    @property
    def is_anchored(self) -> bool:
        """Whether the lessons come from the model's own replies, and not from worked solutions."""
        from selfmend.mend.recipes import ANCHORED

        return self.recipe in ANCHORED

    @property
    def training_seed(self) -> int:
        return self.seed + self.repeat
