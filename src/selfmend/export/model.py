"""Merge an adapter into its model, for plain transformers."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers
from transformers.utils.hub import cached_file

from selfmend.errors import SelfmendError
from selfmend.export.check import with_check
from selfmend.export.config import ExportSettings
from selfmend.export.model_card import model_card
from selfmend.files.writing import whole_folder
from selfmend.mend.config import MendSettings
from selfmend.mend.report import finished_report
from selfmend.mend.worked.arms import ADAPTERS
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.older_readers import add_older_names
from selfmend.models.rendering import PLAIN_TEMPLATE, Renderer
from selfmend.report.content import Report
from selfmend.runs.adapter import LOG_FILE, TrainingLog
from selfmend.runs.folder import RunFolder
from selfmend.runs.result import Result

_DTYPES = ("float32", "bfloat16")
# Transformers does not save these with a tokenizer, and converters and servers look for them.
_FILES_OF_THE_BASE = (
    *("tokenizer.model", "tekken.json", "preprocessor_config.json", "processor_config.json"),
    "video_preprocessor_config.json",
)


@dataclass(frozen=True)
class Exported:
    """A model to export, and the finished mend that made it, with its report."""

    checkpoint: Checkpoint
    renderer: Renderer
    run: RunFolder | None
    measured: Report | None

    @classmethod
    def find(cls, source: Path, *, needs_adapter: bool) -> "Exported":
        folders = (source, source / ADAPTERS["mended"])
        marks = ("adapter_config.json", LOG_FILE)  # a model that --full trained has only the second
        adapter = next((each for each in folders if any((each / name).exists() for name in marks)), None)
        if adapter is None and (needs_adapter or (source / "problems.jsonl").exists()):
            raise SelfmendError(
                f"{source} holds no adapter. Name an adapter, or a run of `mend` or `train` that has one."
            )
        checkpoint = Checkpoint.find(str(adapter or source))
        renderer = checkpoint.load_renderer(thinking=False)
        renderer.tokenizer.chat_template = renderer.tokenizer.chat_template or PLAIN_TEMPLATE  # as trained
        run = _mend_of(adapter.resolve()) if adapter else None
        measured = finished_report(run) if run else None
        return cls(checkpoint, renderer, run if measured else None, measured)

    def save(self, folder: Path, dtype: str) -> None:
        """Save the model with its adapter merged in, laid out as its base is."""
        if dtype not in _DTYPES:
            raise SelfmendError(
                f"A merged model cannot be saved as {dtype!r}. Give --dtype {' or '.join(_DTYPES)}."
            )
        base, hardware = self.checkpoint.base, Hardware.choose("cpu", dtype)
        merged = self.checkpoint.load_merged(hardware.device, hardware.dtype)
        _in_class_of_base(merged, base).save_pretrained(folder)
        self.renderer.tokenizer.save_pretrained(folder)
        add_older_names(folder, base)
        for name in _FILES_OF_THE_BASE:
            if found := _file_of(base, name):
                shutil.copyfile(found, folder / name)

    def card(self, out: Path, saved_as: str) -> str:
        adapter = self.checkpoint.adapter
        log = TrainingLog.load(Path(adapter or self.checkpoint.base))
        return model_card(
            out.resolve().name, self.checkpoint.base, log, self.measured, saved_as, bool(adapter)
        )

    @property
    def about_card(self) -> str:
        if self.measured:
            return f"The card opens with the run's verdict. {self.measured.verdict[0]}"
        return "The card holds no figures, since this is not the mended adapter of a finished `mend`."


def export_model(settings: ExportSettings, out: Path) -> Result:
    model, dtype = Exported.find(Path(settings.source), needs_adapter=True), settings.dtype or "float32"
    with whole_folder(out) as partial:
        model.save(partial, dtype)
        (partial / "README.md").write_text(model.card(out, dtype), encoding="utf-8")
    verdict = [f"Wrote the merged model to {out}, in {dtype}. Its card is README.md.", model.about_card]
    next_command = shlex.join(["selfmend", "serve", str(out)])
    return with_check(settings, model.run, Report("Export", verdict, (), next_command=next_command))


def _file_of(base: str, name: str) -> str | None:
    try:
        found: str | None = cached_file(base, name)
    except OSError:  # most models have only some of them
        return None
    return found


def _in_class_of_base(merged: Any, base: str) -> Any:
    """Put the text model back beside the vision tower, since servers know only the whole class."""
    config = transformers.AutoConfig.from_pretrained(base)
    declared = getattr(transformers, (config.architectures or [""])[0], None)
    if config.get_text_config() is config or declared is None or isinstance(merged, declared):
        return merged
    whole = declared.from_pretrained(base, dtype=merged.dtype, use_safetensors=True)
    whole.get_decoder().load_state_dict(merged.get_decoder().state_dict(), assign=True)
    whole.get_output_embeddings().weight = merged.get_output_embeddings().weight
    return whole


def _mend_of(adapter: Path) -> RunFolder | None:
    """Find the mend whose mended adapter this is."""
    if adapter.name != ADAPTERS["mended"] or not (adapter.parent / "samples.jsonl").exists():
        return None
    run = RunFolder.read(adapter.parent)
    return run if run.config["command"] == MendSettings.command else None
