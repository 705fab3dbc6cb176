"""A blueprint bound to a bank: names resolved and checked. The compiler and the audit both start here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from constraints.bank import Bank
from constraints.blueprint.anchors import Anchoring
from constraints.blueprint.blueprint import Blueprint
from constraints.blueprint.limits import Limits, Thetas
from constraints.blueprint.objective import Goal
from constraints.blueprint.sets import BoundSets
from equating.base import Mask
from equating.scoring import Conventions


class Plan(NamedTuple):
    """One form."""

    name: str
    fewest: int  # scored items
    most: int
    thetas: Thetas

    @property
    def length(self) -> int | None:
        return self.most if self.fewest == self.most else None


@dataclass(frozen=True)
class Requirements:
    blueprint: Blueprint
    bank: Bank
    conventions: Conventions
    plans: list[Plan]
    sets: BoundSets
    anchoring: Anchoring | None
    sizes: list[Limits]  # of each form, its anchor sets and its pretest slots
    limits: list[Limits]  # everything else that the blueprint limits
    required: Mask  # the items that min_uses applies to
    goal: Goal

    def price(self, limits: Limits) -> float:
        """What a miss of 1 costs on one form or anchor set: the weight is for a miss on them all."""
        judged = self.anchoring.links(len(self.plans)) if limits.over == "anchors" and self.anchoring else self.plans
        return (limits.weight or 0) / (len(judged) if limits.contrast is None else 1)

    def named(self, names: Sequence[str]) -> "Requirements":
        """For other forms, where all have the same plan and rules."""
        every = tuple(range(len(names)))
        sizes, limits = ([replace(each, forms=every) for each in own] for own in (self.sizes, self.limits))
        return replace(self, plans=[Plan(name, *self.plans[0][1:]) for name in names], sizes=sizes, limits=limits)

    @property
    def alike(self) -> list[tuple[int, ...]]:
        """The forms, in groups that have one length and the same cuts."""
        return alike(self.plans, range(len(self.plans)))


def alike(plans: list[Plan], forms: Sequence[int]) -> list[tuple[int, ...]]:
    groups: dict[object, list[int]] = {}
    for f in forms:
        groups.setdefault((plans[f].fewest, plans[f].most, *plans[f].thetas.cuts.items()), []).append(f)
    return [tuple(group) for group in groups.values()]
