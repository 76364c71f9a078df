"""`selfmend serve`."""


def serve() -> None:
    raise NotImplementedError
