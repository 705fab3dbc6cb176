"""Items that must not be on one form."""

import re

import numpy as np

from constraints.bank import Table, select
from constraints.blueprint.limits import Context, Limits, membership
from constraints.blueprint.rule import Rule
from equating.errors import InputError, Problems, suggest


class _Apart(Rule):
    def _cells(self, table: Table, column: str) -> dict[int, str]:
        """The selected items' cells, where they are not blank."""
        cells, selected = table.text(column), select(table, self.where)
        if not selected.any():
            raise InputError(f"no eligible item matches {self.where!r}; mend the filter or remove the rule")
        table.refuse_na_for_blank(column)
        return {i: cells[i] for i in np.flatnonzero(selected & (cells != "")).tolist()}

    def _one_of_each(self, groups: dict[str, list[int]], bank_size: int) -> Limits:
        group = np.repeat(np.arange(len(groups)), [len(items) for items in groups.values()])
        item = np.array([item for items in groups.values() for item in items], dtype=int)
        members, ones = membership(group, item, (len(groups), bank_size)), np.ones(len(groups))
        return Limits(self.title, list(groups), members, -np.inf * ones, ones, brief=True)


class Enemies(_Apart):
    """At most one item for each label."""

    enemies: str

    @property
    def subject(self) -> str:
        return f"enemies in {self.enemies}"

    def limits(self, context: Context) -> Limits:
        table = context.bank.table
        groups: dict[str, list[int]] = {}
        for item, cell in self._cells(table, self.enemies).items():
            for label in filter(None, map(str.strip, cell.split("|"))):
                groups.setdefault(label, []).append(item)
        table.refuse_lookalikes(self.enemies, groups)
        self._refuse_misreadings(table, groups)
        return self._one_of_each(groups, len(table))

    def _refuse_misreadings(self, table: Table, groups: dict[str, list[int]]) -> None:
        """Read as labels, ids and lists would match nothing, and the rule would be met by any form."""
        ids = table.text("item_id")
        owner: dict[str, str] = {}
        parts = {label: _split(label) for label in groups}
        named = {part for label in groups for part in parts[label]}
        if named and named <= set(table.categories("item_id")):
            others = any(label not in ids[items] for label, items in groups.items())
            alone = sum(len(items) == 1 for items in groups.values()) > len(groups) / 2
            # Groups may well be numbered as the items are; such groups have several members.
            if others and (alone or not all(map(str.isdigit, named))):
                raise InputError(f"{self.enemies} holds ids of other items, not labels; use enemy_ids for it")
        for label in groups:
            for part in parts[label]:
                if (other := owner.setdefault(part, label)) != label:
                    listed = max(label, other, key=len)
                    raise InputError(
                        f"{self.enemies} holds {listed!r}, which looks like several labels; part them with |"
                    )


class EnemyIds(_Apart):
    """A column of other items' ids. The relation is symmetric even if entered once, and is not transitive."""

    enemy_ids: str

    @property
    def subject(self) -> str:
        return f"enemies in {self.enemy_ids}"

    def limits(self, context: Context) -> Limits:
        table, problems = context.bank.table, Problems()
        ids, known = table.text("item_id"), set(table.categories("item_id"))
        index = {item: k for k, item in enumerate(ids.tolist())}
        cells = self._cells(table, self.enemy_ids)
        named = [(item, other) for item, cell in cells.items() for other in ([cell] if cell in known else _split(cell))]
        unknown = [(item, other) for item, other in named if other not in known]
        problems.add_each(
            f"{table.place(item)}: its enemy {other!r} is not in the bank; "
            + (suggest(other, table.categories("item_id")) if k < 10 else "")
            for k, (item, other) in enumerate(unknown)
        )
        problems.check()
        pairs = {tuple(sorted((item, index[other]))) for item, other in named if index.get(other, item) != item}
        return self._one_of_each({f"{ids[a]} and {ids[b]}": [a, b] for a, b in sorted(pairs)}, len(table))


def _split(cell: str) -> list[str]:
    return list(filter(None, map(str.strip, re.split("[|,;]", cell))))
