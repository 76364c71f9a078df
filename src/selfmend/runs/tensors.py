"""Arrays with a versioned header, as safetensors: a lens, a direction, a head, a training state."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfmend.errors import SelfmendError, refuse_later
from selfmend.files.writing import whole_path

Array = NDArray[np.float32]


def save_tensors(
    path: Path, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array], *, under: str = ""
) -> None:
    """The header's values are strings, unless it is stored as JSON `under` one key."""
    from safetensors.numpy import save  # comes with the [local] extra

    metadata = (
        {under: json.dumps({"format": version, **header})} if under else {"format": str(version), **header}
    )
    with whole_path(path) as partial:
        partial.write_bytes(save({name: np.asarray(a, order="C") for name, a in arrays.items()}, metadata))


@contextmanager
def stored_tensors(
    path: Path, version: int, damaged: str, *, under: str = ""
) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """The header and the arrays. `damaged` is also the message where the block finds them unfit."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()[under]) if under else dict(file.metadata())
            refuse_later(path, int(header.pop("format")), version)
            arrays = file.get_tensors()
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise SelfmendError(damaged)
        yield header, arrays
    except (OSError, SafetensorError, AttributeError, LookupError, TypeError, ValueError, RuntimeError):
        raise SelfmendError(damaged) from None
