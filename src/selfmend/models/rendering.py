"""The one renderer: conversations to tokens, for sampling and for training alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateError

from selfmend.chat import Message
from selfmend.errors import SelfmendError
from selfmend.trace import Trace

_SENTINEL = "\ue000"  # a private-use character, to find a message in a rendered template
_PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "{{ message.role | capitalize }}:\n{{ message.content }}"
    "{% if message.role == 'assistant' %}{{ eos_token }}{% endif %}{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{{ '\\n' }}{% endif %}"
)


@dataclass(frozen=True)
class Example:
    tokens: list[int]
    weights: list[float]  # of each token in the loss


class Renderer:
    def __init__(self, tokenizer: Any, *, thinking: bool = False, end_tokens: Collection[int] = ()) -> None:
        self._tokenizer = tokenizer
        self._thinking = thinking
        self._template = None if tokenizer.chat_template else _PLAIN_TEMPLATE
        self.notes: list[str] = []
        if self._template:
            self.notes.append("The model has no chat template, so turns are labelled User: and Assistant:.")
        self._end_of_turn = self._find_end_of_turn()
        self.end_tokens = {*end_tokens, tokenizer.eos_token_id, self.encode(self._end_of_turn)[-1]} - {None}
        self._has_system_role = self._keeps_system_message()

    def prompt(self, messages: Sequence[Message], prefill: str = "") -> str:
        """The prefill is appended after rendering, because templates trim and rewrite a last message."""
        if messages[0].role == "system" and not self._has_system_role:
            system, first, *rest = messages
            messages = [Message("user", f"{system.content}\n\n{first.content}"), *rest]
            note = "The chat template has no system role, so the system prompt opens the first user turn."
            if note not in self.notes:
                self.notes.append(note)
        text = self._render(messages, add_generation_prompt=True)
        if not self._thinking and text.rstrip().endswith("<think>"):
            text += "</think>\n\n"
        return text + prefill

    def opens_reasoning(self, messages: Sequence[Message], prefill: str) -> bool:
        """Whether the model starts to write inside a think block."""
        opened = self.prompt(messages).rstrip().endswith("<think>") or prefill.lstrip().startswith("<think>")
        return opened and "</think>" not in prefill

    def example(self, messages: Sequence[Message], reply: Trace) -> Example:
        """Tokenised once and masked by character offsets, since tokens merge across any boundary."""
        prompt = self.prompt(messages)
        by_character = [0.0] * len(prompt)
        for span in reply.spans:
            by_character += [span.weight] * (len(prompt) + span.end - len(by_character))
        text = prompt + reply.text + self._end_of_turn
        by_character += [1.0] * (len(text) - len(by_character))
        encoded = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        weights = []
        for start, end in encoded["offset_mapping"]:
            # Any masked character masks a token, but the white space that it carries has no say.
            places = [place for place in range(start, end) if not text[place].isspace()]
            weights.append(min(by_character[place] for place in places or [max(0, end - 1)]))
        return Example(encoded["input_ids"], weights)

    def encode(self, text: str) -> list[int]:
        # The template has written any BOS already.
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def decode(self, prompt: Sequence[int], new: Sequence[int]) -> str:
        """Decoded after the prompt's last tokens, as some tokenizers drop a space that comes first."""
        context = list(prompt[-4:])
        before, after = (
            str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))
            for tokens in (context, [*context, *new])
        )
        return after[len(before) :]

    def _render(self, messages: Sequence[Message], add_generation_prompt: bool) -> str:
        return str(
            self._tokenizer.apply_chat_template(
                [{"role": message.role, "content": message.content} for message in messages],
                chat_template=self._template,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
                enable_thinking=self._thinking,
            )
        )

    def _find_end_of_turn(self) -> str:
        """What follows a reply, up to the special token that closes it."""
        turns = [Message("user", "Hello"), Message("assistant", _SENTINEL)]
        after = self._render(turns, add_generation_prompt=False).rpartition(_SENTINEL)[2]
        special = [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]
        ends = [after.index(token) + len(token) for token in special if token in after]
        if not ends and not self._tokenizer.eos_token:
            raise SelfmendError("The tokenizer has no token that ends a reply. Set its eos_token.")
        return after[: min(ends)] if ends else str(self._tokenizer.eos_token)

    def _keeps_system_message(self) -> bool:
        try:
            return _SENTINEL in self._render([Message("system", _SENTINEL), Message("user", "Hello")], True)
        except TemplateError:
            return False
