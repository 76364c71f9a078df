"""Make a folder that transformers 5 saved readable by version 4, on which many servers still run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import PreTrainedConfig


def add_older_names(folder: Path, base: str) -> None:
    original, _ = PreTrainedConfig.get_config_dict(base)
    with _edited(folder / "config.json") as config:
        # Version 4 passes over `rope_parameters`, and in silence runs the model at other frequencies.
        text = config.get("text_config", config)
        for name, value in original.get("text_config", original).items():
            if "rope" in name or "rotary" in name:
                text.setdefault(name, value)
    with _edited(folder / "tokenizer_config.json") as config:  # version 5 reads both spellings
        if isinstance(config.get("extra_special_tokens"), list):
            config["additional_special_tokens"] = config.pop("extra_special_tokens")
        if config.get("tokenizer_class") == "TokenizersBackend":
            config["tokenizer_class"] = "PreTrainedTokenizerFast"


@contextmanager
def _edited(path: Path) -> Iterator[dict[str, Any]]:
    fields = json.loads(path.read_text(encoding="utf-8"))
    yield fields
    path.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")
