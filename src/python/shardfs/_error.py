from __future__ import annotations


class Error(OSError):
    """Every failure of shardfs. Its message names the file and the cause.

    `kind` is "refused" if the request does not fit, "damaged" if stored bytes are wrong, and
    "unavailable" if trying again later may help. It is None for a mount's failures, and for those
    that PyTorch hands on from a worker.
    """

    __module__ = "shardfs"

    # PyTorch raises a worker's error again from its message alone.
    def __init__(self, code: int | str, message: str = "", kind: str | None = None) -> None:
        super().__init__(*((code, message) if message else (code,)))
        self.kind = kind

    def __str__(self) -> str:
        return self.strerror or super().__str__()
