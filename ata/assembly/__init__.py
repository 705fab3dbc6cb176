"""The assembly engine: a pooled bound, a compiled search, and MILP repair."""

from ata.assembly.engine import assemble
from ata.assembly.record import Assembly, Options, Progress

__all__ = ["Assembly", "Options", "Progress", "assemble"]
