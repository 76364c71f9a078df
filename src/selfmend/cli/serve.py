"""The flags of `selfmend serve`."""


def serve() -> None:
    raise NotImplementedError
