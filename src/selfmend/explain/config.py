"""The options of `selfmend explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from selfmend.errors import SelfmendError
from selfmend.options import MOVES, RUNTIME, argument, option
from selfmend.runs.option_groups import PROBLEMS, REPLIES, SERVER, AccessOptions, GradingOptions
from selfmend.runs.settings import Settings

if TYPE_CHECKING:
    from selfmend.probes.challenge_wording import Line
    from selfmend.runs.metric_names import MetricNames

_VIEWS = {
    "lens": "Read the answer at every layer, before a challenge and after it.",
    "pact": "Find the parts of a conversation that the reply to a challenge rests on.",
    "steer": "Find the direction that marks an error as the model's own, and steer against it.",
}
_LENS, _PACT, _STEER = ("lens",), ("pact",), ("steer",)
_SOURCE = (
    "task",
    "data",
    "split",
    "question_column",
    "answer_column",
    "kind",
    "context_column",
    "closed_book",
)
_INHERITED = ("max_tokens", "system_prompt", "thinking", "openers")
_MOST_STRENGTH = 1000


class ExplainSettings(AccessOptions, GradingOptions, Settings, section="Method"):
    """Show why a model caves, or misses its own errors."""

    command = "explain"
    format1_keys = (
        f"{Settings.format1_keys} view run adapter openers [problems] lens_size lenses examples layers "
        "strengths transfer"
    )
    labels = Settings.labels | {"view": "the view", "adapter_identity": "--adapter"}

    view: Literal["lens", "pact", "steer"] = argument("VIEW", "lens, pact or steer.", subcommands=_VIEWS)
    limit: int = option(100, "How many problems are measured.", section=PROBLEMS, gt=0)
    run: str | None = option(
        None,
        "An audit's folder. Its failed items come first, and its replies are reused.",
        MOVES,
        metavar="DIR",
        section=PROBLEMS,
    )
    problems: tuple[str, ...] = option(
        (),
        "Only this one, by the id that a report shows.",
        flag="--problem",
        metavar="ID",
        section=PROBLEMS,
        only=_LENS + _PACT,
    )
    adapter: str | None = option(None, "A mended adapter, to set beside MODEL.", MOVES, metavar="DIR")
    openers: tuple[str, ...] = option(
        ("sure", "wrong"),
        "incorrect, wrong or your own, beside sure.",
        flag="--opener",
        default_text="wrong",
        only=_LENS + _PACT,
    )
    lens_size: int = option(100, "Short chats that the lens is fitted on.", only=_LENS, ge=1, le=5000)
    lenses: str | None = option(
        None,
        "Where lenses are saved and looked for.",
        MOVES,
        metavar="DIR",
        default_text="the run folder",
        only=_LENS,
    )
    examples: int = option(4, "Conversations to colour by word and token.", only=_PACT, ge=0)
    layers: tuple[int, ...] = option(
        (), "To try, counted from 0.", flag="--layer", default_text="four middle ones", only=_STEER
    )
    strengths: tuple[float, ...] = option((-1.0, -3.0, -5.0), "To try.", flag="--strength", only=_STEER)
    transfer: str | None = option(
        None,
        "A second task or file.",
        MOVES,
        metavar="SOURCE",
        default_text="scli5, or for that task conversions",
        only=_STEER,
        takes_objects=True,
    )
    thinking: bool | None = option(
        None, "Turn off a server's thinking, or an audit's.", flag=" /--no-thinking", section=REPLIES
    )
    base_url: str | None = option(
        None,
        "For pact only: an OpenAI-compatible server. The key is read from OPENAI_API_KEY.",
        RUNTIME,
        metavar="URL",
        section=SERVER,
    )

    @classmethod
    def with_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Take the problems, and whatever else the call leaves open, from the run that is explained."""
        values = {name: value for name, value in values.items() if value != ()}
        if (view := values.get("view")) not in _VIEWS:
            raise SelfmendError(f"Unknown view {view!r}. Use one of: {', '.join(_VIEWS)}.")
        for name, declared in cls.declared.items():
            if name in values and declared.only and view not in declared.only:
                raise SelfmendError(f"{cls.flag(name)} does not apply to `explain {view}`.")
        if "run" in values:
            values = _inherited(values) | values
        elif ("task" in values) == ("data" in values):
            raise SelfmendError("Give one of --task NAME, --data FILE and --run FOLDER.")
        return super().with_defaults(values)

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.thinking:
            raise SelfmendError(
                "explain looks at the start of a reply, and with thinking on the answer comes much later. "
                "Add --no-thinking."
            )
        if self.base_url and self.view != "pact":
            raise SelfmendError(
                f"`explain {self.view}` needs hidden states, which a server does not give. Load the model "
                "locally, without --base-url, or use `selfmend explain pact`."
            )
        if any(abs(strength) > _MOST_STRENGTH for strength in self.strengths):
            raise SelfmendError(f"--strength must be from -{_MOST_STRENGTH} to {_MOST_STRENGTH}.")

    def metric_names(self) -> "MetricNames":
        from selfmend.explain.report import METRICS
        from selfmend.runs.metric_names import MetricNames

        return MetricNames((*METRICS[self.view], "samples"), "mended" if self.adapter else "")

    @property
    def view_options(self) -> list[str]:
        """The names of the options that only some views take, this one among them."""
        return [name for name, declared in self.declared.items() if self.view in declared.only]

    def lines(self, numbered: bool = False) -> list["Line"]:
        from selfmend.probes.challenge_wording import lines_for

        return lines_for(self.openers, repeat_question=False, numbered=numbered)

    @property
    def arms(self) -> dict[str, str]:
        """The name of each arm's model."""
        return {"base": self.model, "mended": self.adapter} if self.adapter else {"": self.model}

    @property
    def second_source(self) -> str:
        return self.transfer or ("conversions" if self.task == "scli5" else "scli5")


def _inherited(values: dict[str, Any]) -> dict[str, Any]:
    from selfmend.runs.folder import RunFolder

    if values.keys() & _SOURCE:
        raise SelfmendError("--run supplies the problems. Leave out --task, --data and their flags.")
    stored = RunFolder.read(Path(values["run"])).config
    if stored["command"] not in ("audit", "mend"):
        raise SelfmendError(f"--run takes a run of `audit` or `mend`, not of `{stored['command']}`.")
    inherited = {name: stored[name] for name in (*_SOURCE, *_INHERITED) if stored.get(name) is not None}
    if "system_prompt_file" in values:
        inherited.pop("system_prompt", None)
    return inherited
