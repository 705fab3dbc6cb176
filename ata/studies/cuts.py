"""The base form's standard, and each method's raw cuts, under the spec's own scoring."""

import numpy as np

from equating import Conventions, Items, score_table
from equating.base import Floats, Ints
from equating.comparison import PREEQUATING, Method, carried_cut


class Standard:
    """Where the base form's table reaches each cut, in unrounded raw points."""

    def __init__(self, base: Items, cuts: dict[str, float], conventions: Conventions) -> None:
        self.cuts, self.conventions, thetas = cuts, conventions, list(cuts.values())
        self.scores: Floats = base.curves(thetas).expected
        if conventions.method != "tcc":
            rows = score_table(base, cuts, None, conventions).rows
            self.scores = np.interp(thetas, rows["theta"], rows["raw"])

    def raw_cuts(self, raw: Ints, method: Method) -> list[int]:
        """Preequating's are those that a build issues. By expected scores, carrying them comes to the same."""
        if method.equating == PREEQUATING and self.conventions.method != "tcc":
            return list(score_table(method.items, self.cuts, None, self.conventions).raw_cuts.values())
        return [carried_cut(raw, method.equivalent, score, self.conventions) for score in self.scores]
