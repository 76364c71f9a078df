"""What is not installed with the core."""

import shlex
import sys
from importlib.util import find_spec

from selfmend.errors import SelfmendError

_MODULES = {
    "local": ("torch", "transformers", "peft", "accelerate", "psutil"),
    "qlora": ("bitsandbytes",),
    "hub": ("datasets",),
    "serve": ("fastapi", "uvicorn"),
    "mcp": ("mcp",),
    "inspect": ("inspect_ai",),
}


def require_extra(extra: str, purpose: str, otherwise: str = "") -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise missing_extra(extra, purpose, otherwise)


def missing_extra(extra: str, purpose: str, otherwise: str = "") -> SelfmendError:
    # This very interpreter's pip knows the name. Any other would look for it on an index.
    command = shlex.join([sys.executable, "-m", "pip", "install", f"selfmend[{extra}]"])
    return SelfmendError(f"{purpose} needs the [{extra}] extra. {otherwise}".strip() + f"\nRun: {command}")
