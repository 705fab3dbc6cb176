"""Every feature at a usual size and at ten times that, through the command line and through Python."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Trial:
    """One feature on inputs that are already written. Both ways read the same files and write every output."""

    size: str  # in words, such as "2,000 items, 4 forms"
    words: list[object]  # after `ata`
    call: Callable[[], object]
    status: int = 0  # the command's expected exit status
