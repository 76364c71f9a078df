"""The README.md of a merged model. It may be published, so it names no path and quotes no data."""

import json
import re
from pathlib import Path

from selfmend.report.content import Report, Table
from selfmend.report.text import Figure, figures, printable
from selfmend.runs.adapter import TrainingLog

_MARKUP = """## Its replies

It may check its steps and retract wrong ones, in version {version} of selfmend's markup:

```
It is 5. <Check: 2 + 4 is 6, I wrote 5, different.> <Found a mistake.> It is 6.
```

`selfmend strip` and `selfmend serve` remove checks, flags and retracted sentences."""
_LIMITS = "Each value has its 95% interval, which leaves out the training seed, and the number of items."
_CONTROL = "The control was trained on the same examples without errors, for as many tokens."


def model_card(
    name: str, base: str, log: TrainingLog | None, measured: Report | None, saved_as: str, has_adapter: bool
) -> str:
    is_local = Path(base).is_absolute()
    library = "gguf" if saved_as.startswith("GGUF") else "transformers"
    front = {"library_name": library, "pipeline_tag": "text-generation", "tags": ["selfmend"]}
    front |= {} if is_local else {"base_model": base}
    merged = " with a LoRA adapter merged in" if has_adapter else ""
    made = f"{_text(Path(base).name if is_local else base)}{merged}, saved in {saved_as}."
    if log:
        made += (
            f" {'The adapter' if has_adapter else 'It'} was trained on {log.examples:,} examples "
            f"({log.tokens:,} tokens), with the recipe {_text(log.recipe)}, on {_text(log.hardware)}."
        )
    parts = [
        "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in front.items()), "---"]),
        f"# {_text(name)}",
        made,
    ]
    if measured:
        parts += ["## What was measured", *map(_text, measured.verdict)]
        parts += [_table(table) for table in measured.tables if table.in_terminal or "harm" in table.title]
        has_control = any("control" in table.columns for table in measured.tables)
        parts.append(f"{_LIMITS} {_CONTROL}" if has_control else _LIMITS)
    else:
        parts.append("This card holds no measurements. `selfmend audit` makes them.")
    if log and log.teaches_markup:
        parts.append(_MARKUP.format(version=log.markup))
    return "\n\n".join(parts) + "\n"


def _table(table: Table) -> str:
    rows = [
        ["Measure", *map(_text, table.columns)],
        ["---"] * (1 + len(table.columns)),
        *([_text(row.meaning), *map(_cell, figures(row.cells))] for row in table.rows),
    ]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, (f"### {_text(table.title)}", lines, _text(table.caption))))


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    return f"{figure.value} ({'; '.join(filter(None, (figure.interval, figure.count)))})"


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&]", r"\\\g<0>", " ".join(printable(text).split()))
