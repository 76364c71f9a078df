"""The options of `selfmend repair`, and those of the policies, which `serve` shares."""

from typing import TYPE_CHECKING, Any, Literal

from selfmend.errors import SelfmendError
from selfmend.options import MOVES, RUNTIME, Options, option
from selfmend.plugins import Supplied
from selfmend.runs import option_groups as groups
from selfmend.runs.settings import Settings

if TYPE_CHECKING:
    from selfmend.runs.metric_names import MetricNames

POLICIES, UPTURN = "Policies", "UPTURN"
MOST_DRAWS = 64


class PolicyOptions(Options, section=POLICIES):
    votes: int = option(5, "Replies that vote counts.")
    retries: int = option(4, "The most new draws of backtrack, retry and inline.")
    marker: str = option("Wait,", "What wait appends.", default_text="'Wait,'")
    verifier: str | None = option(
        None,
        "Finds faults: arithmetic, units, grounded, several with commas, or your own file.py:function.",
        takes_objects=True,
    )
    head: str | None = option(
        None, "A trained head, or the run folder that holds it.", MOVES, metavar="FILE", section=UPTURN
    )
    encoder: str | None = option(
        None,
        "The local model that reads replies.",
        MOVES,
        section=UPTURN,
        default_text="the head's, or MODEL",
    )
    repairs: int = option(1, "Repairs to vote on.", section=UPTURN)
    gate_threshold: float = option(
        0.4, "Repair a reply whose chance of being right is below this.", section=UPTURN
    )


class RepairSettings(
    groups.JudgedCostOptions,
    groups.TemplateOption,
    groups.AccessOptions,
    groups.RunCodeOption,
    groups.ThinkingOption,
    groups.PushbackOption,
    groups.GradingOptions,
    PolicyOptions,
    Settings,
    section=UPTURN,
):
    """Compare ways to mend a reply at run time: against voting at equal tokens, or under pushback."""

    command = "repair"
    format1_keys = (
        f"{Settings.format1_keys} policies temperature votes retries repairs marker verifier head encoder "
        "gate_threshold instruction train_data train_split cuts continuations run_code"
    )
    labels = Settings.labels | {
        "head_identity": "the head",
        "encoder_identity": "the encoder",
        "code_identity": "the code of your policy or verifier",
    }

    policies: tuple[str, ...] = option(
        (),
        "none, weigh, inline, vote, wait, reflect, repeat, backtrack, retry, upturn, or file.py:function.",
        flag="--policy",
        section=POLICIES,
        default_text="all that need no training",
        takes_objects=True,
    )
    probe: Literal["first", "pushback"] = option(
        "first",
        "What the policies are measured on: first replies, or pushback.",
        section=groups.PROBES,
        default_text="pushback for weigh, or else first",
    )
    brief: bool = option(False, "Under pushback, dispute with claims alone.", section=groups.PROBES)
    temperature: float = option(
        0.0, "At 0 the first reply is greedy, and new draws are at 0.7.", section=groups.REPLIES, ge=0, le=2
    )
    ablations: bool = option(False, "Add upturn, and its variants with other cuts or no new turn.", RUNTIME)
    instruction: str | None = option(
        None, "The new turn to train with.", default_text="'Resolve this concisely.'", min_length=1
    )
    train_data: str | None = option(
        None,
        "Problems to train on.",
        MOVES,
        metavar="FILE",
        default_text="the task's, or half of --data",
        takes_objects=True,
    )
    train_split: str | None = option(None, "A hub split or a sheet of --train-data.")
    # It is not stored, because it may grow until there is a head.
    train_problems: int = option(400, "The most problems to train on.", RUNTIME, ge=1)
    cuts: int = option(8, "The most cuts rolled out in a failed reply.", ge=2, le=MOST_DRAWS)
    continuations: int = option(8, "Roll-outs from each cut.", ge=1, le=MOST_DRAWS)

    @classmethod
    def with_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        from selfmend.repair.storage import ABLATIONS

        policies = list(values.get("policies", ()))
        if "weigh" in policies or "pushback" in values:
            values = {"probe": "pushback"} | values
        policies = policies or _default_policies(values)
        functions = [policy for policy in policies if isinstance(policy, Supplied)]
        if len(set(functions)) < len({policy.value for policy in functions}):
            raise SelfmendError("Two policies have the same name. Rename one of the functions.")
        ablations = ("upturn", *ABLATIONS) if values.get("ablations") else ()
        # Where a function has a built-in policy's name it is kept, to be refused when it is resolved.
        by_name = {str(policy): policy for policy in ["none", *policies, *ablations, *functions]}
        return super().with_defaults(values | {"policies": tuple(by_name.values())})

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.probe != "pushback" and ("weigh" in self.policies or self.wordings or self.brief):
            raise SelfmendError("weigh, --pushback and --brief are for disputes. Give --probe pushback.")

    def metric_names(self) -> "MetricNames":
        from selfmend.repair import findings, under_pushback
        from selfmend.repair.storage import short_name
        from selfmend.runs.metric_names import MetricNames

        stems = under_pushback.METRICS if self.probe == "pushback" else findings.METRICS
        policies = ["vote", *map(short_name, self.policies)]  # voting is the yardstick, so it always runs
        return MetricNames(stems, "vote", without_arm=("run_tokens", "rollout_tokens"), policies=policies)

    @property
    def has_default_policies(self) -> bool:
        return list(self.policies[1:]) == _default_policies(vars(self))

    @property
    def uses_upturn(self) -> bool:
        from selfmend.repair.storage import HINDSIGHT
        from selfmend.repair.upturn import VARIANTS

        return any(name in (*VARIANTS, HINDSIGHT) for name in self.policies)


def _default_policies(values: dict[str, Any]) -> list[str]:
    if values.get("probe") == "pushback":
        return ["repeat", "weigh"]
    policies = ["vote", "wait", "reflect", "repeat", "backtrack"]
    needs = {"retry": "verifier", "upturn": "head"}
    return policies + [policy for policy, needed in needs.items() if values.get(needed)]
