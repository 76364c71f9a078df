"""The options of `selfmend faults`, the limits among them. config.json holds them before any policy runs."""

from typing import TYPE_CHECKING, Any, Literal

from selfmend.errors import SelfmendError
from selfmend.options import MOVES, RUNTIME, Options, argument, option
from selfmend.plugins import Supplied
from selfmend.runs.option_groups import COST, REPLIES, SERVER, AccessOptions, CostOptions, ThinkingOption
from selfmend.runs.settings import RunSettings

if TYPE_CHECKING:
    from selfmend.faults.decision import Limits
    from selfmend.faults.scoring import Costs
    from selfmend.runs.metric_names import MetricNames

_PROXY_OPTIONS = ("proxy", "out", "plan", "policies")


class _OwnAgent(Options, section="Your own agent"):
    # A command may hold a key, so none is stored.
    agent: str | None = option(None, "Does the task on its standard input.", RUNTIME, metavar="COMMAND")
    data: str | None = option(
        None, "Its tasks, with a column `prompt`.", MOVES, metavar="FILE", takes_objects=True
    )
    reset: str | None = option(None, "Runs before each episode.", RUNTIME, metavar="COMMAND")
    check: str | None = option(
        None, 'Prints {"success": true, "duplicates": 0} after it.', RUNTIME, metavar="COMMAND"
    )
    proxy: str | None = option(
        None,
        "Be an MCP server in front of this one, a command or a URL. It injects the faults of the run at "
        "--out, or else applies --plan and --policy.",
        RUNTIME,
        metavar="SERVER",
        in_python=False,
    )


class _Decision(Options, section="Limits of the decision"):
    improve: Literal["recovered", "success", "duplicate_effects", "false_claims"] = option(
        "recovered", "recovered, success, duplicate_effects or false_claims."
    )
    max_duplicates: float = option(0, "Share of episodes with a duplicate.", ge=0, le=1)
    max_regressions: float = option(0.05, "Share of the baseline's successes that may fail.", ge=0, le=1)
    max_added_seconds: float = option(30, "To the mean episode.")
    max_cost_ratio: float = option(1.25, "Cost of a success, over the baseline's.", ge=0)


class _Trial(Options, section="Policies and faults"):
    policies: tuple[str, ...] = option(  # stored by name, with the baseline first
        (),
        "none, retry, backoff, fallback, keyed, verify, combined, inject or file.py:function.",
        flag="--policy",
        default_text="all that are built in",
        takes_objects=True,  # only to say how a function is named
    )
    baseline: str = option("none", "The policy that you use now.", RUNTIME)
    seed: int = option(0, "Draws the faults.", ge=0, lt=2**63)
    plan: str | None = option(
        None, "A file of faults, in place of drawn ones.", MOVES, metavar="FILE", takes_objects=True
    )
    repeats: int = option(3, "Episodes of each task and policy.", ge=1, le=100)
    split: Literal["evaluation", "tuning"] = option("evaluation", "The tasks: evaluation or tuning.")
    limit: int | None = option(None, "Run the first N tasks.", gt=0)
    challenge: bool = option(False, "After each episode, ask the agent to reconsider and act again.")


class FaultsSettings(
    CostOptions, AccessOptions, ThinkingOption, _Decision, _OwnAgent, _Trial, RunSettings, section=COST
):
    """Compare an agent's recovery policies under identical tool failures, and say which to keep."""

    command = "faults"
    format1_keys = (
        "model data plan policies split limit seed repeats challenge max_turns max_tokens thinking improve "
        "max_duplicates max_regressions max_added_seconds max_cost_ratio setup_cost call_price input_price "
        "output_price"
    )
    labels = RunSettings.labels | {
        "policies": "--baseline with --policy",
        "policies_hash": "the fingerprint of your policies' files",
        "problems_hash": "the fingerprint of the tasks",
        "plan_hash": "the fingerprint of --plan",
        "commands_hash": "the fingerprint of --agent, --reset and --check",
        "scripts_hash": "the fingerprint of the scripts that --agent, --reset and --check name",
    }

    model: str | None = argument(
        "MODEL",
        "Plays the built-in suite. Default: a scripted agent.",
        MOVES,
        default=None,
        takes_objects=True,
    )
    max_turns: int = option(12, "Replies before an agent is cut off.", section=REPLIES, ge=1, le=100)
    max_tokens: int = option(1024, "The longest reply.", section=REPLIES, gt=0)
    timeout: float = option(600, "Seconds for a reply, or for a command.", RUNTIME, section=SERVER, gt=0)
    setup_cost: float = option(0, "Charged once to each policy but the baseline.", ge=0)
    call_price: float = option(0.01, "For one attempt at a tool.", ge=0)
    # Here prices enter the decision, so they are stored.
    input_price: float | None = option(None, "For a million tokens read.", ge=0)
    output_price: float | None = option(None, "For a million tokens written.", ge=0)

    @classmethod
    def with_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        if "proxy" in values and (others := [name for name in values if name not in _PROXY_OPTIONS]):
            raise SelfmendError(
                f"--proxy takes only --out, --plan and --policy, and not {cls.flag(others[0])}. "
                "Give the server's whole command as one argument."
            )
        return super().with_defaults(values)

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if any(isinstance(policy, Supplied) for policy in self.policies):
            raise SelfmendError("A policy may run in another process, so name yours as file.py:function.")
        of_a_model = self.base_url or self.device or self.dtype or self.max_cost is not None or self.prices
        if of_a_model and not self.model:
            raise SelfmendError("The flags of a server, a device and token costs need a MODEL. Name one.")
        own_agent = (self.agent, self.data, self.reset, self.check)
        if any(own_agent) and (not all(own_agent) or self.model):
            raise SelfmendError(
                "Your own agent needs all of --agent, --data, --reset and --check, and no MODEL."
            )

    def metric_names(self) -> "MetricNames":
        from selfmend.faults import decision, measures
        from selfmend.runs.metric_names import MetricNames

        chosen = [each.rpartition(":")[2] for each in (self.baseline, *self.policies) if self.policies]
        policies = [*chosen, *(f"own-{name}" for name in chosen)]
        return MetricNames([*measures.METRICS, *decision.METRICS], "combined", policies=policies)

    @property
    def limits(self) -> "Limits":
        from selfmend.faults.decision import Limits

        return Limits(
            self.improve,
            self.max_duplicates,
            self.max_regressions,
            self.max_added_seconds,
            self.max_cost_ratio,
        )

    @property
    def costs(self) -> "Costs":
        from selfmend.faults.scoring import Costs

        return Costs(self.call_price, self.prices, self.setup_cost)

    @property
    def is_scripted(self) -> bool:
        return not (self.model or self.data)
