"""Uniform assembly: as many forms as a bank supports, each under the same rows, and any two under an overlap limit."""

from ata.assembly.uniform.run import Run
from ata.assembly.uniform.shape import EVEN, MOST_FORMS, Shape

__all__ = ["EVEN", "MOST_FORMS", "Run", "Shape"]
