"""Forms made of a few passages: a tighter bound, and better choices of passages, by column generation."""

from ata.assembly.passages.choosing import choose_passages
from ata.assembly.passages.ratings import few_passages

__all__ = ["choose_passages", "few_passages"]
