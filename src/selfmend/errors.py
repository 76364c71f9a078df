"""The one exception that users are meant to see."""


class SelfmendError(Exception):
    """Bad input or set-up. The message names the cause and the fix, and is shown without a traceback."""
