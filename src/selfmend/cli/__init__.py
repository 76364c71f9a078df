"""The `selfmend` command: arguments in, text out. The API is imported late, so that --help is quick."""

import sys

from selfmend.cli.commands import app
from selfmend.errors import SelfmendError

_BAD_INPUT, _INTERRUPTED = 2, 130


def main() -> None:
    try:
        app()
    except (SelfmendError, OSError) as error:
        # A message may quote a file or a server, whose text must not steer the terminal.
        message = "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in str(error))
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
    except KeyboardInterrupt:  # Typer handles it only once it has built the commands
        sys.exit(_INTERRUPTED)
