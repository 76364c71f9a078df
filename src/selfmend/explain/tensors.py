"""Arrays that belong to one model, as safetensors. The header says what they are, and whose."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from selfmend.errors import SelfmendError

FORMAT = 1
Array = NDArray[np.float32]


def save_arrays(path: Path, kind: str, fingerprint: str, arrays: Mapping[str, Array]) -> None:
    from safetensors.numpy import save  # comes with the [local] extra

    header = {"selfmend": kind, "format": str(FORMAT), "model": fingerprint}
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, header))
    os.replace(partial, path)


def load_arrays(
    path: Path, kind: str, fingerprint: str, shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, Array]:
    """In `shapes`, -1 stands for any length."""
    from safetensors import SafetensorError, safe_open

    foreign = SelfmendError(f"{path} is not a {kind} that `selfmend explain` saved, or it is damaged.")
    if not path.is_file():
        raise SelfmendError(f"There is no file {path}. Name a {kind} that `selfmend explain` saved.")
    try:
        with safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            if header.get("selfmend") != kind or not header.get("format", "").isdecimal():
                raise foreign
            if int(header["format"]) > FORMAT:
                raise SelfmendError(
                    f"{path} has format {header['format']}, from a later selfmend. Upgrade to open it."
                )
            if header.get("model") != fingerprint:
                raise SelfmendError(
                    f"{path} is a {kind} of another model: its fingerprint is {header.get('model')}, and "
                    f"this model's is {fingerprint}. Run `selfmend explain` on this model."
                )
            arrays = {name: file.get_tensor(name) for name in shapes}
    except (SafetensorError, TypeError):  # numpy lacks some of torch's number formats
        raise foreign from None
    if not all(_fits(arrays[name], shape) for name, shape in shapes.items()):
        raise foreign
    return arrays


def _fits(array: Array, shape: tuple[int, ...]) -> bool:
    lengths = zip(array.shape, shape, strict=False)
    return (
        array.ndim == len(shape)
        and all(wanted in (-1, length) for length, wanted in lengths)
        and bool(np.isfinite(array).all())
    )
