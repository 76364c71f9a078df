"""Find a model by hub id, folder or adapter folder, and load its parts."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.utils import logging

from selfmend.errors import SelfmendError
from selfmend.models.rendering import Renderer

_ADAPTER_CONFIG = "adapter_config.json"
_MODEL_FILES = (
    "config.json",
    "generation_config.json",
    "adapter_*",
    "*.safetensors",
    "*.bin",
    "token*",
    "*.jinja",
)
_HOW_TO_NAME = (
    "Give a hub id such as HuggingFaceTB/SmolLM2-135M-Instruct, a model folder or an adapter folder."
)


@dataclass(frozen=True)
class Checkpoint:
    base: str
    adapter: str | None
    fingerprint: str  # of the contents, so that other weights under the same name are another model

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        name, config, fingerprint = _locate(name)
        if config.name != _ADAPTER_CONFIG:
            return cls(name, None, fingerprint)
        base = json.loads(config.read_text(encoding="utf-8")).get("base_model_name_or_path")
        if not base:
            raise SelfmendError(f"{config} names no base model. Set base_model_name_or_path in it.")
        base, _, base_fingerprint = _locate(base)
        return cls(base, name, f"{base_fingerprint}+{fingerprint}")

    @cached_property
    def _config(self) -> Any:
        return self._load(AutoConfig, self.base).get_text_config()

    @property
    def context_length(self) -> int:
        return int(getattr(self._config, "max_position_embeddings", None) or 1_000_000)

    @property
    def width(self) -> int:
        return int(self._config.hidden_size)

    def load_renderer(self, thinking: bool) -> Renderer:
        has_own_tokenizer = self.adapter and Path(self.adapter, "tokenizer_config.json").exists()
        tokenizer = self._load(AutoTokenizer, self.adapter if has_own_tokenizer else self.base)
        try:
            ends = GenerationConfig.from_pretrained(self.base).eos_token_id
        except OSError:  # the file is optional
            ends = None
        return Renderer(tokenizer, thinking=thinking, end_tokens=ends if isinstance(ends, list) else [ends])

    def load_base(self, device: torch.device, dtype: torch.dtype) -> Any:
        logging.disable_progress_bar()
        return self._load(AutoModelForCausalLM, self.base, dtype=dtype, device_map=device).eval()

    def load_merged(self, device: torch.device, dtype: torch.dtype) -> Any:
        if self.adapter is None:
            return self.load_base(device, dtype)
        from peft import PeftModel  # slow to import

        return (
            PeftModel.from_pretrained(self.load_base(device, dtype), self.adapter).merge_and_unload().eval()
        )

    @staticmethod
    def _load(loader: Any, name: str | None, **options: Any) -> Any:
        try:
            return loader.from_pretrained(name, trust_remote_code=False, **options)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise SelfmendError(f"Cannot load {name} as a causal language model: {cause}") from error


def _locate(name: str) -> tuple[str, Path, str]:
    """The name as it can be loaded from anywhere, the configuration file, and a fingerprint."""
    folder = Path(name)
    if folder.exists():
        for config in (folder / _ADAPTER_CONFIG, folder / "config.json"):
            if config.exists() and (
                config.name == _ADAPTER_CONFIG or not (folder / "samples.jsonl").exists()
            ):
                return str(folder.resolve()), config, _hash_files(folder)
        hint = f"Did you mean {folder / 'adapter'}?" if (folder / "adapter").is_dir() else _HOW_TO_NAME
        raise SelfmendError(f"{name} holds no model. {hint}")
    if name.count("/") > 1 or name.startswith((".", "/", "~")):
        raise SelfmendError(f"There is no folder {name}. {_HOW_TO_NAME}")
    try:
        try:
            config = Path(hf_hub_download(name, "config.json"))
        except RemoteEntryNotFoundError:
            config = Path(hf_hub_download(name, _ADAPTER_CONFIG))
    except Exception as error:  # the hub's client raises its own errors, its transport's and ValueError
        raise SelfmendError(
            f"Cannot find the model {name!r} as a folder or on the hub ({type(error).__name__}). "
            f"{_HOW_TO_NAME} For a gated model, run `hf auth login`; for a served one, add --base-url."
        ) from error
    return name, config, config.parent.name[:16]


def _hash_files(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted({path for pattern in _MODEL_FILES for path in folder.glob(pattern) if path.is_file()}):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
