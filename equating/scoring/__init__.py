"""Preequating: from item parameters to a raw-to-scale table."""

from equating.scoring.conventions import RAW_CUT_WINDOWS, Conventions, Grid
from equating.scoring.scale import Scale
from equating.scoring.table import ScoreTable, fingerprint, named_cuts, score_table

__all__ = ["RAW_CUT_WINDOWS", "Conventions", "Grid", "Scale", "ScoreTable", "fingerprint", "named_cuts", "score_table"]
