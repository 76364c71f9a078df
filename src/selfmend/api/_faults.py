"""`selfmend faults`."""


def faults() -> None:
    raise NotImplementedError
