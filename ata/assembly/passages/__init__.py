"""Forms made of a few passages: a tighter bound, and better choices of passages, by column generation."""

from ata.assembly.passages.master import Master
from ata.assembly.passages.ratings import few_passages

__all__ = ["Master", "few_passages"]
