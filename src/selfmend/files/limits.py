"""How much is read. Rows are held in memory, so more is refused before it is parsed."""

from selfmend.errors import SelfmendError

MAX_BYTES = 256 * 2**20  # after decompression
MAX_CELLS = 20_000_000  # of a sheet, counting the empty ones between filled ones


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise SelfmendError(
            f"{name} holds more than the limit of {MAX_BYTES // 2**20} MB. Save a part of it and use that."
        )
