"""The flags of `selfmend faults`."""


def faults() -> None:
    raise NotImplementedError
