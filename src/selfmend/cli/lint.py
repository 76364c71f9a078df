"""The flags of `selfmend lint`."""


def lint() -> None:
    raise NotImplementedError
