"""From packed passages to forms: the search chooses their items."""

import numpy as np

from ata.assembly.aim import Aim
from ata.assembly.compiling import compiling
from ata.assembly.passages.master import Master
from ata.assembly.record import Record
from ata.assembly.search import Search, Tactics

_ROUNDS = 12
_TACTICS = Tactics(breadth=1.3, trust=0, scan=800, heaviest=10, new_stimuli=False)


def choose_passages(record: Record, search: Search, aim: Aim) -> None:
    """Windows are first placed on the LP's forms and then, if that took little work, on the best so far."""
    record.report("combining passages")
    master = Master(record, search.threads)
    with compiling(record.stop, record.report):
        master.tighten()
    aim.reset()
    for _ in range(2 if (record.problem.gains == 0).any() else 1):
        for selection, promise in master.starts(aim.auxiliaries(aim.ideal)):
            search.restart()
            search.selection = selection
            _choose_items(record, search, aim, master.floor, promise)
        if record.selection is not None:
            search.selection = record.selection.copy()
            aim.follow(record.selection)


def _choose_items(record: Record, search: Search, aim: Aim, floor: float, promise: float) -> None:
    """At targets that fall from what the passages promise."""
    record.offer(search.selection)
    for share in np.linspace(0.9, 0, _ROUNDS, endpoint=False):
        if promise > record.value and not record.done:
            aim.follow(search.selection)
            target = max(record.value, floor) * (1 - share) + promise * share
            search.round(aim.limits(aim.near(target, search.selection)), _TACTICS)
            record.offer(search.selection)
