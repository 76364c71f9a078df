"""The flags of `selfmend serve`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from selfmend.cli import options as shared
from selfmend.cli import policy_options as repairing
from selfmend.cli.options import LOCAL, REPLIES, in_panel
from selfmend.cli.policy_options import POLICIES, UPTURN


def serve(
    model: shared.AnyModel,
    host: Annotated[
        str, Option(help="Beyond loopback, clients need the key in SELFMEND_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes any that is free.")] = 8000,
    concurrency: Annotated[int, Option(help="Requests answered at once. The rest wait in a queue.")] = 64,
    timeout: Annotated[float, Option(help="Seconds to wait for a silent upstream or client.")] = 600,
    policy: Annotated[
        str,
        in_panel(
            POLICIES,
            "none (default), vote, wait, reflect, repeat, backtrack, retry, upturn, or file.py:function.",
        ),
    ] = "none",
    votes: repairing.Votes = 5,
    retries: repairing.Retries = 4,
    marker: repairing.Marker = "Wait,",
    verifier: repairing.Verifier = None,
    kind: Annotated[
        str | None, in_panel(POLICIES, "Of the answers in a vote: number, math, yesno, choice or text.")
    ] = None,
    head: repairing.Head = None,
    encoder: Annotated[str | None, in_panel(UPTURN, "Where the head's encoder is, if it has moved.")] = None,
    repairs: repairing.Repairs = 1,
    gate_threshold: repairing.GateThreshold = 0.4,
    max_tokens: Annotated[
        int | None, in_panel(REPLIES, "For a request that sets no limit. Default: 1024, or the server's.")
    ] = None,
    thinking: Annotated[
        bool | None, in_panel(LOCAL, "Let the model think first. Default: off.", "--thinking/--no-thinking")
    ] = None,
    steer: Annotated[
        Path | None, in_panel(LOCAL, "A direction that `selfmend explain steer` saved.", metavar="FILE")
    ] = None,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    base_url: shared.BaseUrl = None,
    template: shared.Template = None,
) -> None:
    """Run an OpenAI-compatible endpoint that applies a policy and strips correction markup."""
    _serve_until_stopped(locals())


def _serve_until_stopped(flags: dict[str, Any]) -> None:
    from selfmend import api

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as a service manager stops it
    try:
        with suppress(KeyboardInterrupt):
            api.serve(**flags)
    finally:
        signal.signal(signal.SIGTERM, before)
