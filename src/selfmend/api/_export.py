"""`selfmend export`."""


def export() -> None:
    raise NotImplementedError
