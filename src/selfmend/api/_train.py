"""`selfmend train`."""


def train() -> None:
    raise NotImplementedError
