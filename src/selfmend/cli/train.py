"""The flags of `selfmend train`."""


def train() -> None:
    raise NotImplementedError
