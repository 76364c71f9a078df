"""Find a policy by its name, or in a user's file or module."""

import hashlib
import inspect
from dataclasses import dataclass
from pathlib import Path

from selfmend.agents.calls import Policy
from selfmend.agents.policies import POLICIES, none
from selfmend.errors import SelfmendError

INJECT = "inject"  # acts on the conversation, and leaves each call alone
BUILT_IN = (*POLICIES, INJECT)


@dataclass(frozen=True)
class NamedPolicy:
    name: str
    source: str  # finds it again, from any folder
    recover: Policy
    fingerprint: str = ""  # of a user's file


def find_policy(source: str) -> NamedPolicy:
    if source in BUILT_IN:
        return NamedPolicy(source, source, POLICIES.get(source, none))
    place, _, name = source.rpartition(":") if isinstance(source, str) else ("", "", "")
    if not place:
        raise SelfmendError(
            f"There is no policy {source!r}. Choose from {', '.join(BUILT_IN)}, "
            "or name your own as file.py:function or module:function."
        )
    from selfmend.repair.plugins import load_function  # a wrapped tool in production needs none of this

    function = load_function(source)
    if not inspect.iscoroutinefunction(function):
        raise SelfmendError(f"{source} is not async. Define a policy as `async def {name}(call)`.")
    is_file = place.endswith(".py")
    file = Path(place if is_file else inspect.getfile(function)).expanduser().resolve()
    return NamedPolicy(
        f"own-{name}" if name in BUILT_IN else name,
        f"{file}:{name}" if is_file else source,
        function,
        hashlib.sha256(file.read_bytes()).hexdigest()[:16],
    )
