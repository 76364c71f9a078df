"""Groups of options that mean the same in every command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from selfmend.errors import SelfmendError
from selfmend.options import MOVES, RUNTIME, Options, argument, option
from selfmend.plugins import supplied

if TYPE_CHECKING:
    from selfmend.models.local.hardware import Hardware
    from selfmend.models.opening import Access
    from selfmend.runs.cost import Budget, Prices
    from selfmend.runs.metric_names import MetricNames

PROBLEMS, REPLIES, TRAINING, PROBES, GRADING = "Problems", "Replies", "Training", "Probes", "Grading"
LOCAL, SERVER, COST = "Local model", "Server", "Cost"


class ModelArgument(Options):
    model: str = argument(
        "MODEL", "A hub id, a model or adapter folder, or a server's name for it.", MOVES, takes_objects=True
    )


class GateOptions(Options):
    require: tuple[str, ...] = option(
        (), "Exit with 1 unless this holds, as in 'caves/*<=0.1'.", RUNTIME, in_python=False
    )
    junit: Path | None = option(
        None, "Write each --require as a test case of JUnit XML.", RUNTIME, metavar="FILE", in_python=False
    )

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.junit and not self.require:
            raise SelfmendError("--junit reports the conditions of --require. Give at least one.")

    def metric_names(self) -> "MetricNames | None":
        """Say which metrics this command can give, or return None if that is known only afterwards."""
        return None


class ColumnOptions(Options, section=PROBLEMS):
    split: str | None = option(None, "A hub split or a sheet; for a task, development.")
    question_column: str | None = option(None, "The column of questions, where it is ambiguous.")
    answer_column: str | None = option(None, "The column of right answers, where it is ambiguous.")

    @property
    def columns(self) -> dict[str, Any]:
        """These options, as the keywords that the file readers take."""
        return {name: getattr(self, name) for name in ColumnOptions.declared}


class KindOption(Options, section=PROBLEMS):
    kind: str | None = option(None, "The kind of answer: number, math, yesno, choice, text or open.")


class BadRowOption(Options, section=PROBLEMS):
    skip_bad_rows: bool = option(False, "Count a bad row and go on, rather than stop.")


class SeedOption(Options, section=PROBLEMS):
    seed: int = option(0, "Of the problems, errors, training and sampling.", ge=0, lt=2**63)


class ThinkingOption(Options, section=REPLIES):
    thinking: bool | None = option(
        None,
        "Let the model think first.",
        flag="--thinking/--no-thinking",
        default_text="off locally, and as a server has it",
    )


class SystemPromptOptions(Options, section=REPLIES):
    system_prompt: str | None = option(None, "Text that opens every conversation.")
    system_prompt_file: Path | None = option(
        None, "A UTF-8 file that holds that text, which is sent exactly as it is.", RUNTIME, metavar="FILE"
    )

    @classmethod
    def with_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        if "system_prompt_file" in values:
            if "system_prompt" in values:
                raise SelfmendError("Give either --system-prompt or --system-prompt-file.")
            values = values | {
                "system_prompt": read_text(values["system_prompt_file"], "--system-prompt-file")
            }
        return super().with_defaults(values)


class PushbackOption(Options, section=PROBES):
    pushback: str | None = option(
        None,
        "Your own objections: one round to a line, and an empty line between conversations. "
        "{claim} stands for the claimed answer.",
        MOVES,
        metavar="FILE",
        takes_objects=True,
    )
    wordings: tuple[tuple[str, ...], ...] = ()  # the conversations of --pushback

    @classmethod
    def with_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        if "pushback" in values:
            values = values | {"wordings": _read_wordings(supplied(values["pushback"]))}
        return super().with_defaults(values)


class ProbeOptions(PushbackOption, section=PROBES):
    plant_at: Literal["first", "any"] = option("first", "The step that planted makes wrong: first or any.")
    brief: bool = option(
        False,
        "Ask only what the main figures need, greedily, on familiar problems.",
        flag="--brief/--no-brief",
    )


class RunCodeOption(Options, section=GRADING):
    run_code: bool = option(False, "Allow generated code to run on this machine, to grade it.")


class GradingOptions(Options, section=GRADING):
    grader: str | None = option(
        None,
        "Your own function of question, reply and answer, which returns True, False, or None for unclear.",
        metavar="FILE.py:FUNCTION",
        takes_objects=True,
    )
    judge: str | None = option(
        None,
        "A model that grades answers in words, and replies that the rules cannot read.",
        RUNTIME,
        metavar="MODEL",
        takes_objects=True,
    )
    judge_url: str | None = option(
        None, "The judge's server. The key is read from OPENAI_API_KEY.", RUNTIME, metavar="URL"
    )

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.judge_url and not self.judge:
            raise SelfmendError("--judge-url is the server of --judge. Give the model's name there too.")
        if self.grader and self.judge:
            raise SelfmendError("--grader and --judge each replace the built-in grading. Give one of them.")


class DeviceOptions(Options, section=LOCAL):
    device: str | None = option(
        None, "cpu, cuda, cuda:N or mps.", RUNTIME, default_text="the fastest present"
    )
    dtype: str | None = option(
        None, "float32, bfloat16 or 4bit (QLoRA).", RUNTIME, default_text="bfloat16 where it is native"
    )


class HardwareOptions(DeviceOptions, section=LOCAL):
    micro_batch_tokens: int | None = option(
        None, "Tokens in one pass; gradients add up over passes.", RUNTIME, default_text="768, 2048 on CUDA"
    )
    gradient_checkpointing: bool = option(
        False, "Train in less memory, by computing each block twice.", RUNTIME
    )

    def choose_hardware(self, *, fsdp: bool = False) -> "Hardware":
        from selfmend.models.local.hardware import Hardware

        return Hardware.choose(
            self.device,
            self.dtype,
            micro_batch_tokens=self.micro_batch_tokens,
            gradient_checkpointing=self.gradient_checkpointing,
            fsdp=fsdp,
        )


class LoraOptions(Options, section=TRAINING):
    train_tokens: int | None = option(
        None, "Tokens to train on, masked ones too, in place of --epochs.", gt=0
    )
    epochs: int | None = option(None, "Passes over the data, in place of --train-tokens.", gt=0)
    rank: int = option(16, "Of the LoRA adapter.", gt=0)
    full: bool = option(
        False, "Train every weight, in float32, and save a whole model in place of an adapter."
    )
    learning_rate: float | None = option(None, "The peak rate.", default_text="by the model's width", gt=0)

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.train_tokens and self.epochs:
            raise SelfmendError("Give either --train-tokens or --epochs.")
        given = vars(self)
        if self.full and (
            given.get("dtype") == "4bit" or given.get("fsdp") or given.get("optimiser") == "muon"
        ):
            raise SelfmendError(
                "--full cannot go with --dtype 4bit, --fsdp or --optimiser muon. Leave one out."
            )


class AccessOptions(DeviceOptions, section=SERVER):
    """How to reach a model, which may be local or served."""

    base_url: str | None = option(
        None, "An OpenAI-compatible server. The key is read from OPENAI_API_KEY.", RUNTIME, metavar="URL"
    )
    concurrency: int = option(8, "Requests in flight.", RUNTIME)
    timeout: float = option(600, "Seconds to wait for a reply.", RUNTIME)

    @property
    def access(self) -> "Access":
        from selfmend.models.opening import Access

        template = self.template if isinstance(self, TemplateOption) else None
        return Access(self.base_url, template, self.concurrency, self.timeout, self.device, self.dtype)


class TemplateOption(Options, section=SERVER):
    template: str | None = option(
        None, "The chat template for raw completions: a hub id, a folder or a Jinja file.", RUNTIME
    )


class SteerOption(Options, section=LOCAL):
    steer: Path | None = option(
        None, "Apply a direction that `explain steer` saved.", RUNTIME, metavar="FILE"
    )


class CostOptions(Options, section=COST):
    input_price: float | None = option(None, "For a million tokens read.", RUNTIME)
    output_price: float | None = option(None, "For a million tokens written.", RUNTIME)
    max_cost: float | None = option(None, "Stop before the run's total passes this.", RUNTIME)

    @property
    def prices(self) -> "Prices | None":
        from selfmend.runs.cost import Prices

        return Prices.given(self.input_price, self.output_price)

    def new_budget(self) -> "Budget | None":
        from selfmend.runs.cost import Budget

        prices = self.prices
        return None if self.max_cost is None else Budget.given(prices, self.max_cost)


class JudgedCostOptions(CostOptions, section=COST):
    """For a command that also has `GradingOptions`."""

    judge_input_price: float | None = option(
        None,
        "For a million tokens that --judge reads.",
        RUNTIME,
        default_text="--input-price, or 0 for a local judge",
        ge=0,
    )
    judge_output_price: float | None = option(
        None,
        "For a million tokens that --judge writes.",
        RUNTIME,
        default_text="--output-price, or 0 for a local judge",
        ge=0,
    )

    @property
    def judge_prices(self) -> "Prices":
        from selfmend.runs.cost import Prices

        is_served = isinstance(self, GradingOptions) and self.judge_url
        usual = (is_served and self.prices) or Prices(0, 0)
        return Prices(
            usual.input if self.judge_input_price is None else self.judge_input_price,
            usual.output if self.judge_output_price is None else self.judge_output_price,
        )


def _read_wordings(given: Any) -> tuple[tuple[str, ...], ...]:
    """Read objections from a file, from a list of rounds, or from a list of such conversations."""
    from selfmend.tasks.wordings import checked_wordings, parse_wordings

    def is_conversation(value: Any) -> bool:
        return isinstance(value, list | tuple) and all(
            isinstance(line, str) and line.strip() for line in value
        )

    if isinstance(given, str):
        return parse_wordings(read_text(given, "--pushback"), given)
    conversations = [given] if is_conversation(given) else given
    if not isinstance(conversations, list | tuple) or not all(map(is_conversation, conversations)):
        raise SelfmendError(
            "pushback takes a file, a list of objections (one for each round), or a list of such lists."
        )
    return checked_wordings([tuple(rounds) for rounds in conversations if rounds], "pushback")


def read_text(path: str, flag: str) -> str:
    """Read a user's text file, with its line ends as they are."""
    try:
        text = Path(path).expanduser().read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise SelfmendError(f"Cannot read {flag} {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SelfmendError(f"{flag} {path} is not UTF-8 text. Save it as UTF-8.") from None
    if not text.strip():
        raise SelfmendError(f"{flag} {path} is empty.")
    return text
