"""What is sent to a model and what comes back. Runs store both, so their fields are a stored format."""

from dataclasses import dataclass, field
from typing import Literal

Role = Literal["system", "user", "assistant", "tool"]

# Marks a field that is stored only where it is set, so that stored runs keep their fingerprints.
OPTIONAL = {"optional": True}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: str  # a JSON Schema, as JSON


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # as the model wrote them, which should be a JSON object


@dataclass(frozen=True)
class Message:
    role: Role
    content: str
    tool_calls: tuple[ToolCall, ...] = field(default=(), metadata=OPTIONAL)
    tool_call_id: str = field(default="", metadata=OPTIONAL)  # the call that a tool's message answers


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    prefill: str = ""  # opens the assistant's turn, which the model continues
    max_tokens: int = 256
    temperature: float = 0.0
    seed: int = 0
    stop: tuple[str, ...] = ()
    tools: tuple[Tool, ...] = field(default=(), metadata=OPTIONAL)


@dataclass(frozen=True)
class Reply:
    text: str  # the new text alone: no prefill, no reasoning
    truncated: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0  # reasoning included
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = field(default=(), metadata=OPTIONAL)


def split_reasoning(text: str, *, opened: bool = False) -> tuple[str, str]:
    """The think block of a reply and the text after it. `opened` says that the prompt began the block."""
    thought, closer, rest = text.rpartition("</think>")
    if closer:
        return thought.strip().removeprefix("<think>").strip(), rest.lstrip()
    if opened or text.lstrip().startswith("<think>"):
        return text.strip().removeprefix("<think>").strip(), ""
    return "", text
