"""The flags of `selfmend records`."""


def records() -> None:
    raise NotImplementedError
