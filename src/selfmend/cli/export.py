"""The flags of `selfmend export`."""


def export() -> None:
    raise NotImplementedError
