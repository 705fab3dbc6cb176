"""Where the bank is the limit, early forms take what later ones need, so a few forms are better built together."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ata.assembly import Assembly, Options, Progress, assemble
from ata.assembly.record import COMPILING
from ata.assembly.uniform.shape import EVEN
from ata.solvers import Stop
from constraints.problem import Problem

Together = Callable[[int], Problem]  # the problem of this many forms

_BRIEF, _THOROUGH, _LAST = 80, 200, 800  # rounds of the engine's search, in one attempt
_FORMS = 25  # a round's work grows with the forms, so more than these get fewer rounds
_SMALL = 300  # forms × units: the solvers settle no larger model soon


@dataclass(frozen=True)
class Engine:
    options: Options
    stop: Stop
    progress: Progress | None

    def attempt(self, problem: Problem, rounds: int) -> Assembly:
        own, done = Stop(self.stop.deadline), count()

        def watch(activity: str, state: Assembly) -> None:
            if activity != COMPILING:  # which is no round, or the first run on a machine would differ from the rest
                own.interrupted = self.stop.interrupted or next(done) > rounds
            elif self.progress:
                self.progress(activity, state)

        large = len(problem.forms) > 1 and len(problem.forms) * problem.eligible.sum() > _SMALL
        options = Options(solver=self.options.solver, seed=self.options.seed)
        found = assemble(replace(problem, curves=()), options, own, watch, search_only=bool(large))
        self.stop.deadline = own.deadline  # which the engine extends if it has to compile
        return found


def attempts(together: Together, built: int, most: int, floor: float, engine: Engine) -> Iterator[tuple[int, Assembly]]:
    """Each number of forms above `built` that the engine builds, or proves impossible.

    If a thorough attempt adds one form, brief ones halve the range, and thorough ones then go on a form at a time.
    Exposure is held even until that fails.
    """
    streamed, hoped, even = built, most, True
    while built < most and not engine.stop:
        brief = streamed < built < hoped - 1
        forms = (built + hoped + 1) // 2 if brief else built + 1
        problem = together(forms)
        asked = _with_uses(problem, int(EVEN * math.ceil(floor * forms))) if even else problem
        # The last form settles the count, and with no overlap to watch its rounds are cheap.
        rounds = _BRIEF if brief else _LAST if forms == most and problem.overlap is None else _THOROUGH
        found = engine.attempt(asked, rounds * _FORMS // max(forms, _FORMS))
        if found.selection is not None:
            built = forms
            yield forms, found
        elif found.status == "infeasible" and asked is problem:
            most = hoped = forms - 1
            yield forms, found
        elif brief:
            hoped = forms - 1
        elif asked is problem:
            return
        else:
            even = False


def _with_uses(problem: Problem, uses: int) -> Problem:
    [pool] = problem.pools
    most = np.where(problem.units.size > 0, pool.max_uses.clip(max=uses), pool.max_uses)
    if (most == pool.max_uses).all():
        return problem
    return replace(problem, pools=(replace(pool, max_uses=most),))
