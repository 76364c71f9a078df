"""The flags of `selfmend repair`."""


def repair() -> None:
    raise NotImplementedError
