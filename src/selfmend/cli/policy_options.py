"""The flags that set a policy's options, in `repair` and in `serve`."""

from pathlib import Path
from typing import Annotated

from selfmend.cli.options import in_panel

POLICIES, UPTURN = "Policies", "UPTURN"

Votes = Annotated[int, in_panel(POLICIES, "Replies that vote counts. Default: 5.")]
Retries = Annotated[int, in_panel(POLICIES, "The most new draws of backtrack and retry. Default: 4.")]
Marker = Annotated[str, in_panel(POLICIES, "What wait appends. Default: 'Wait,'.")]
Verifier = Annotated[
    str | None,
    in_panel(POLICIES, "Says which replies need repair: arithmetic, or your own file.py:function."),
]
Head = Annotated[Path | None, in_panel(UPTURN, "A trained head, or the run folder that holds it.")]
Repairs = Annotated[int, in_panel(UPTURN, "Repairs to vote on. Default: 1.")]
GateThreshold = Annotated[
    float, in_panel(UPTURN, "Repair a reply whose chance of being right is below this. Default: 0.4.")
]
