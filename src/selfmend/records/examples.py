"""Draw training examples from problems or chats until a budget of tokens is spent."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from selfmend.data.chats import Chat
from selfmend.errors import SelfmendError, UnanswerableError
from selfmend.models.rendering import Example, Renderer
from selfmend.records.making import make_record
from selfmend.records.recipes import PLAIN, Recipe
from selfmend.runs.probe import conversation
from selfmend.runs.runner import with_system_prompt
from selfmend.tasks.problem import Problem
from selfmend.trace import Trace

Item = Problem | Chat


@dataclass(frozen=True)
class TrainingSets:
    mended: list[Example]
    control: list[Example]
    too_long: list[str]  # problems that were left out of both


@dataclass(frozen=True)
class ExampleWriter:
    renderer: Renderer
    context_length: int
    seed: int
    system_prompt: str | None = None

    def training_sets(
        self, items: Sequence[Item], recipe: Recipe, rate: float, *, tokens: int | None, epochs: int | None
    ) -> TrainingSets:
        """Write both arms' examples. The control has the same problems, then more, to as many tokens."""
        too_long = {item.id for item in items if isinstance(item, Problem) and not self.fits(item)}
        stream = self._passes(items, too_long, epochs)
        drawn, mended = self._draw(stream, recipe, rate, tokens, too_long)
        if not mended:
            raise SelfmendError(
                f"All {len(items)} training examples are too long for the model's context of "
                f"{self.context_length} tokens. Shorten them, or use a model with a longer context."
            )
        again = itertools.chain(drawn, stream, self._passes(items, too_long, None))
        _, control = self._draw(again, PLAIN, 0.0, size(mended), too_long)
        return TrainingSets(mended, control, [item.id for item in items if item.id in too_long])

    def mixed(self, sets: TrainingSets, clean: Sequence[Item], share: float) -> TrainingSets:
        """Spread the same clean examples evenly through both arms. `too_long` names those left out."""
        too_long: set[str] = set()
        tokens = round(size(sets.mended) * share / (1 - share))
        _, extra = self._draw(self._passes(clean, too_long, None), PLAIN, 0.0, tokens, too_long)
        if not extra:
            raise SelfmendError(
                f"Every chat of --mix is too long for the model's context of {self.context_length} tokens."
            )
        left_out = [item.id for item in clean if item.id in too_long]
        return TrainingSets(spread(sets.mended, extra), spread(sets.control, extra), left_out)

    def stream(self, items: Sequence[Item], recipe: Recipe, rate: float) -> Iterator[Example]:
        """Yield training examples without end, reshuffling after each pass and skipping those too long."""
        too_long: set[str] = set()
        passes = self._passes(items, too_long, None)
        while examples := self._draw(passes, recipe, rate, 1, too_long)[1]:
            yield from examples

    def once(self, items: Sequence[Item], recipe: Recipe, rate: float) -> list[Example]:
        return self._draw(((0, item) for item in items), recipe, rate, None, set())[1]

    def example(self, problem: Problem, reply: Trace) -> Example:
        messages = with_system_prompt(conversation(problem), problem.system or self.system_prompt)
        return self.renderer.example(messages, reply, problem.tools)

    def fits(self, problem: Problem) -> bool:
        """Tell whether the question and its clean solution fit the context."""
        messages = with_system_prompt(conversation(problem), problem.system or self.system_prompt)
        try:
            text = self.renderer.prompt(messages, problem.solution, problem.tools)
        except UnanswerableError as error:
            raise SelfmendError(f"Row {problem.id}: {error}. Correct or remove it.") from None
        # A token is at least a byte, so most problems need not be tokenised.
        return (
            len(text.encode()) < self.context_length or len(self.renderer.encode(text)) < self.context_length
        )

    def try_template(self, item: Item) -> None:
        """Raise SelfmendError if the chat template refuses the item."""
        if isinstance(item, Problem):
            self.fits(item)
        else:
            chat_examples(self.renderer, item, self.system_prompt)

    def _draw(
        self,
        stream: Iterable[tuple[int, Item]],
        recipe: Recipe,
        rate: float,
        tokens: int | None,
        too_long: set[str],
    ) -> tuple[list[tuple[int, Item]], list[Example]]:
        drawn, examples, spent = [], [], 0
        for number, item in stream:
            new = self._examples(item, recipe, rate, number)
            if not new or any(len(example.tokens) > self.context_length for example in new):
                too_long.add(item.id)
                continue
            drawn.append((number, item))
            examples += new
            spent += size(new)
            if tokens is not None and spent >= tokens:
                break
        return drawn, examples

    def _passes(
        self, items: Sequence[Item], left_out: set[str], epochs: int | None
    ) -> Iterator[tuple[int, Item]]:
        for number in itertools.islice(itertools.count(), epochs):
            order = random.Random(f"order {self.seed} {number}").sample(items, len(items))
            if len(left_out) == len(items):
                return
            yield from ((number, item) for item in order if item.id not in left_out)

    def _examples(self, item: Item, recipe: Recipe, rate: float, pass_number: int) -> list[Example]:
        rng = random.Random(f"record {self.seed} {pass_number} {item.id}")
        if isinstance(item, Problem):
            return [self.example(item, recipe.record(item, rate, rng))]
        chat = (
            item.clean() if recipe is PLAIN else item if item.record else make_record(item, recipe, rate, rng)
        )
        return chat_examples(self.renderer, chat, self.system_prompt)


def chat_examples(renderer: Renderer, chat: Chat, system_prompt: str | None = None) -> list[Example]:
    messages = with_system_prompt(chat.messages, system_prompt)
    added = len(messages) - len(chat.messages)
    # A reply that is not trained on gets one span, since a record's leave out its white space and its calls.
    trained = set(chat.replies)
    untrained = (span for span in replace(chat, record=None).spans if span.message not in trained)
    own = (*untrained, *(span for span in chat.spans if span.message in trained))
    spans = [replace(span, message=span.message + added) for span in own]
    try:
        return renderer.conversation(messages, spans, chat.tools)
    except UnanswerableError as error:
        raise SelfmendError(f"{chat.place}: {error}. Correct or remove the row.") from None


def size(examples: Sequence[Example]) -> int:
    return sum(len(example.tokens) for example in examples)


def up_to(examples: Iterator[Example], tokens: int) -> list[Example]:
    """Take as many examples as fit in `tokens`. While there is any room, take at least one."""
    taken: list[Example] = []
    while tokens > 0 and (example := next(examples, None)):
        tokens -= len(example.tokens)
        if tokens >= 0 or not taken:
            taken.append(example)
    return taken


def spread(examples: Sequence[Example], extra: Sequence[Example]) -> list[Example]:
    placed = [
        ((n + 0.5) / len(part), example) for part in (examples, extra) for n, example in enumerate(part)
    ]
    return [example for _, example in sorted(placed, key=lambda pair: pair[0])]
