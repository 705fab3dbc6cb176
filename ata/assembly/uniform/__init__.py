"""Uniform assembly: as many forms as a bank supports, each under the same rows, and any two under an overlap limit."""

from ata.assembly.uniform.run import Run
from ata.assembly.uniform.shape import Shape

__all__ = ["Run", "Shape"]
