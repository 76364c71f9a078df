"""A model's folder is data: neither its pickles nor its code are run."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

from selfmend.errors import SelfmendError
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.training.lora import Hyperparameters, Trainer

CPU = Hardware.choose("cpu", "float32")


@pytest.mark.parametrize("name", ["model", "adapter_model"])
def test_weights_in_a_pickle_are_refused(tiny_model, tmp_path, name):
    if name == "model":
        shutil.copytree(tiny_model(), tmp_path, dirs_exist_ok=True)
    else:
        Trainer(Checkpoint.find(tiny_model()), CPU, Hyperparameters(1, 1e-3, 1, 0)).save(tmp_path)
    weights = tmp_path / f"{name}.safetensors"
    torch.save(load_file(weights), tmp_path / f"{'pytorch_model' if name == 'model' else name}.bin")
    weights.unlink()
    with pytest.raises(SelfmendError, match="pickles, which are not loaded"):
        Checkpoint.find(str(tmp_path)).load_merged(CPU.device, CPU.dtype)


@pytest.mark.parametrize("model_type", ["its_own", "t5"])  # transformers has no causal model for T5
def test_a_models_own_code_is_not_run_and_nobody_is_asked(tiny_model, tmp_path, monkeypatch, model_type):
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = shutil.copytree(tiny_model(), tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": model_type, "auto_map": classes}))
    checkpoint = Checkpoint.find(str(folder))
    for load in (checkpoint.outline, lambda: checkpoint.load_base(CPU.device, CPU.dtype)):
        with pytest.raises(SelfmendError, match="code of its own, which is not run"):
            load()
    assert not (tmp_path / "ran").exists()
