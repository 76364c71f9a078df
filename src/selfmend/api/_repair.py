"""`selfmend repair`."""


def repair() -> None:
    raise NotImplementedError
