"""`selfmend explain`."""


def explain() -> None:
    raise NotImplementedError
