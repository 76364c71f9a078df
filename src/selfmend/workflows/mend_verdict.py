"""The sentences that open the report of a mend, and the command that ends it."""

import shlex
from collections.abc import Mapping

from selfmend.audit.conditions import counted, points, side
from selfmend.audit.measuring import UNFAMILIAR
from selfmend.models.protocol import IN_FOUR_BITS
from selfmend.runs.findings import Findings
from selfmend.stats import Estimate
from selfmend.workflows.additions import stored_regression
from selfmend.workflows.no_harm import SHOWN, Harm
from selfmend.workflows.reading import GradedRun
from selfmend.workflows.settings import MendSettings, flag_of

GAIN = "gain"


def verdict(columns: Mapping[str, Findings], gains: Mapping[str, Estimate], harm: Harm) -> list[str]:
    if not gains:
        return []
    details = _details(columns, gains)
    if harm.having(SHOWN):
        return [harm.headline, _headline(gains), " ".join(harm.sentences), *details]
    return [_headline(gains), " ".join([harm.headline, *harm.sentences]), *details]


def _details(columns: Mapping[str, Findings], gains: Mapping[str, Estimate]) -> list[str]:
    mended, control = (columns[column].metrics for column in ("mended", "control"))

    def versus(name: str) -> str:
        ours, theirs = mended[name].value, control[name].value
        return f"{ours:.0%} against the control's {theirs:.0%} ({points(gains[name])})"

    sentences = []
    if "planted_caught" in gains:
        sentences.append(
            f"It flagged {counted(mended['planted_caught'], 'planted errors')} and "
            f"{counted(mended['false_alarms'], 'right steps')}. "
            + (
                f"After a planted error its accuracy was {versus('planted_recovered')}."
                if "planted_recovered" in gains
                else f"The share that it replaced with the right step was {versus('planted_fixed')}."
            )
        )
    if "accuracy" in gains:
        own = mended["own_errors_caught"]
        fixed = sum(columns["mended"].outcomes["own_errors_fixed"].values())
        sentences.append(
            f"With nothing planted its accuracy was {versus('accuracy')}, at "
            f"{mended['tokens_per_reply'].value:.0f} tokens a reply "
            f"against {control['tokens_per_reply'].value:.0f}."
            + (
                f" It flagged {counted(own, 'errors of its own')} and ended right after {fixed}."
                if own.n
                else ""
            )
        )
    elif "tokens_per_reply" in gains and "accuracy" not in mended:
        sentences.append(
            "These chats have no gold answers, so accuracy was not measured. --judge grades them."
        )
    if f"false_alarms{UNFAMILIAR}" in gains and f"accuracy{UNFAMILIAR}" in gains:
        sentences.append(
            "On unfamiliar problems it flagged "
            f"{counted(mended[f'false_alarms{UNFAMILIAR}'], 'right steps')}. "
            f"Given a right first step there, its accuracy was {versus(f'twin_accuracy{UNFAMILIAR}')}."
        )
    return sentences


def _headline(gains: Mapping[str, Estimate]) -> str:
    """Only a paired interval that excludes zero counts as a difference."""
    sides = {name: side(gain) for name, gain in gains.items()}
    does, measure = (
        ("recovers from", "planted_recovered") if "planted_recovered" in gains else ("fixes", "planted_fixed")
    )
    planted = {
        1: f"The mended model {does} planted errors more often than a plainly trained control.",
        0: "The mended model shows no clear gain over a plainly trained control on planted errors.",
        -1: f"The mended model {does} planted errors less often than a plainly trained control.",
        None: "No error could be planted in the evaluation problems.",
    }[sides.get(measure)]
    if sides.get(measure) == 0 and sides.get("planted_fixed") == 1:
        planted = (
            "The mended model fixes planted errors more often than a plainly trained control, "
            "but does not clearly reach the right answer more often."
        )
    unaided = {
        1: " With nothing planted it is more accurate.",
        0: " With nothing planted there is no clear difference.",
        -1: " With nothing planted it is less accurate.",
        None: "",
    }[sides.get("accuracy")]
    harms = [
        where
        for name, where in (("false_alarms", "held-out"), (f"false_alarms{UNFAMILIAR}", "unfamiliar"))
        if sides.get(name) == 1
    ]
    return (
        planted + unaided + (f" It raises false alarms on {' and '.join(harms)} problems." if harms else "")
    )


def next_command(run: GradedRun, harm: Harm) -> str:
    """After harm, more training. Otherwise an unrelated set, and once that has passed too, the export."""
    folder = str(run.folder.path)
    given = run.settings.model_dump(exclude_defaults=True, exclude={"model"})
    if run.folder.config["model_identity"].endswith(IN_FOUR_BITS):
        given["dtype"] = "4bit"
    if harm.having(SHOWN):
        budget = "epochs" if "epochs" in given else "train_tokens"
        given[budget] *= 2
    elif stored_regression(run.folder):
        return shlex.join(["selfmend", "export", folder, "--format", "merged", "--out", f"{folder}-merged"])
    else:
        given |= {"out": folder, "regression": "UNRELATED_FILE"}
    flags = [
        word
        for name, value in given.items()
        for word in (
            "--eval" if name == "eval_data" else flag_of(name),
            *([] if value is True else [str(value)]),
        )
    ]
    return shlex.join(["selfmend", MendSettings.command, run.settings.model, *flags])
