"""The order of work: bounds, the stream, and joint assembly if the stream soon runs dry."""

import math
from collections.abc import Iterator

from scipy.sparse import csr_array

from ata.assembly import Assembly, Options, Progress
from ata.assembly.compiling import compiling
from ata.assembly.record import Reason, Status
from ata.assembly.uniform.bounds import Bound, exposure_floor, most_forms
from ata.assembly.uniform.joint import Engine, Together, attempts
from ata.assembly.uniform.shape import MOST_FORMS, Shape
from ata.assembly.uniform.stream import Stream
from ata.solvers import Stop
from constraints.problem.compile import MAX_CELLS

_FEW = 200  # forms: no more are assembled jointly
_SCARCE = 50  # forms: where no more can share out the bank, the stream has no chance and need not be compiled
_INDEX, _ENTRIES = 4 * 10**9, 10**8  # forms × units and forms × length, which bound the memory of a run
_EXACT, _HUGE = 2**53, 10**300  # a float holds whole numbers up to the first, and numbers up to the second


class Run:
    """Every choice rests on counted work, never on the clock, so the forms come in an order that the seed decides."""

    def __init__(
        self, shape: Shape, together: Together, options: Options, stop: Stop, progress: Progress | None = None
    ) -> None:
        self.shape, self.together, self.options, self.stop, self.progress = shape, together, options, stop, progress
        self.capacity = min(MOST_FORMS, _INDEX // len(shape.units), _ENTRIES // shape.length[1])
        self.floor, self.bound, self.stalled = exposure_floor(shape, stop), most_forms(shape, stop), False

    @property
    def wanted(self) -> int:
        """The count that ends the run."""
        asked = math.inf if self.options.stop_at is None else max(math.ceil(self.options.stop_at), 1)
        return int(min(asked, self._near_enough, self.capacity))

    def batches(self, size: int) -> Iterator[csr_array]:
        """The forms, indexed [form, unit]. None comes until it is certain that joint assembly will not replace it."""
        if not self.bound.forms:
            return
        if not self.shape.overlap and self.bound.forms <= _SCARCE:
            yield from self._jointly(csr_array((0, len(self.shape.units))), size)
            return
        stream, done = self._load(), 0
        self.report("searching", 0)
        stream.grow(min(self.wanted, _FEW + 1))
        if stream.stalled and len(stream) < _FEW and (self.shape.contested or not len(stream)):
            yield from self._jointly(stream.forms(0, len(stream)), size)
            return
        while done < len(stream):
            last = min(done + size, self.wanted)
            stream.grow(last)
            last = min(last, len(stream))
            yield stream.forms(done, last)
            done = last
            stream.grow(min(done + 1, self.wanted))
        self.stalled = stream.stalled

    def outcome(self, forms: int) -> Assembly:
        """How things stand once this many forms have been kept."""
        bound, status, reason = self.bound.forms, self._status(forms), self._reason(forms)
        if not forms or bound > _HUGE:
            return Assembly(None, status, forms or None, None, None, reason)
        return Assembly(None, status, forms, bound * (1 + 1e-15 * (bound > _EXACT)), 1 - forms / bound, reason)

    def report(self, activity: str, forms: int) -> None:
        if self.progress:
            so_far = f" | {forms:,} forms | Ctrl-C keeps these" * bool(forms)
            self.progress(activity + so_far, Assembly(None, "unknown", None, None, None, None))

    @property
    def _near_enough(self) -> int:
        return min(self.bound.forms, max(math.ceil(min(self.bound.forms, _EXACT) * (1 - self.options.gap)), 1))

    def _status(self, forms: int) -> Status:
        if not forms:
            return "unknown" if self.bound.forms else "infeasible"
        return "optimal" if forms == self.bound.forms else "within_gap" if forms >= self._near_enough else "feasible"

    def _reason(self, forms: int) -> Reason:
        if forms >= self._near_enough:
            return "gap" if forms else "proof"
        if forms >= self.wanted:
            return "stop_at"
        return "no_progress" if self.stalled else "interrupt" if self.stop.interrupted else "time_limit"

    def _load(self) -> Stream:
        self.report("loading the search", 0)
        with compiling(self.stop, lambda activity: self.report(activity, 0)):
            return Stream(self.shape, self.wanted, self.options.seed, self.stop)

    def _jointly(self, forms: csr_array, size: int) -> Iterator[csr_array]:
        most = min(self.wanted, _FEW, MAX_CELLS // self.shape.units.items.shape[1])
        self.report("assembling jointly", forms.shape[0])
        engine = Engine(self.options, self.stop, self.progress)
        for count, found in attempts(self.together, forms.shape[0], most, self.floor, engine):
            if found.selection is None:
                self.bound = Bound(count - 1, f"showing that {count} are impossible")
            else:
                forms = csr_array(found.selection, dtype=float)
            self.report("assembling jointly", forms.shape[0])
        self.stalled = not self.stop
        yield from (forms[first : first + size] for first in range(0, forms.shape[0], size))
