"""What a programme asks of its forms."""

from constraints.blueprint.blueprint import Blueprint, Parallel, Reuse, Sets
from constraints.blueprint.limits import Limits, Thetas
from constraints.blueprint.requirements import Requirements
from constraints.blueprint.rule import Rule
from constraints.blueprint.rules import RULES

__all__ = ["RULES", "Blueprint", "Limits", "Parallel", "Requirements", "Reuse", "Rule", "Sets", "Thetas"]
