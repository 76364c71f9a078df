"""`selfmend records`."""


def records() -> None:
    raise NotImplementedError
