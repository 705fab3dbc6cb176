"""The `ata` command."""

import gc
import os
import sys
import time
from collections.abc import Sequence

from ata.cli.arguments import parser

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    started = time.monotonic()
    arguments = parser().parse_args(argv)
    arguments.started = started
    # The engine runs its own threads; idle BLAS threads would only spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and tables make many objects and few cycles; collecting less often saves a fifth of a run.
    gc.set_threshold(500_000)
    try:
        from ata.cli import commands

        return commands.run(arguments)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    finally:
        gc.freeze()
