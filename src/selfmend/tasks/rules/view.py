"""What a model can see as it writes a step."""

from collections.abc import Sequence

from selfmend.chat import Message


class View:
    def __init__(self, earlier: Sequence[Message]) -> None:
        self.messages = earlier
        self.results: dict[str, str] = {}  # each result so far in this reply, and its expression
