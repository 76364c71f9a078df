"""`selfmend lint`."""


def lint() -> None:
    raise NotImplementedError
