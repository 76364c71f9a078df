"""Keep a special token that a message quotes from acting as one.

A server takes text and finds the special tokens in it, so the only way is to change the text.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from selfmend.chat import Request

SPECIAL_NOTE = "Some text quotes a special token. A zero-width space was put in it, so that it stayed text."
_BREAK = "\u200b"
# How ChatML, Llama, Phi, DeepSeek, Gemma and Mistral write theirs. <s> is left out, since it is also HTML.
_USUAL = r"<[|｜][^\s<>|｜]{1,40}[|｜]>|<(?:start|end)_of_turn>|<[be]os>|\[/?INST\]"
_MEANT = ("<think>", "</think>")  # a prefill may open with reasoning


class SpecialTokens:
    def __init__(self, known: Iterable[str] = ()) -> None:
        others = [re.escape(token) for token in known if token[1:] and token not in _MEANT]
        self._quoted = re.compile("|".join([_USUAL, *others]))

    def in_text(self, text: str) -> str:
        return self._quoted.sub(lambda token: f"{token[0][0]}{_BREAK}{token[0][1:]}", text)

    def in_request(self, request: Request) -> Request:
        messages = tuple(replace(each, content=self.in_text(each.content)) for each in request.messages)
        return replace(request, messages=messages, prefill=self.in_text(request.prefill))
