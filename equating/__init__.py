"""Psychometrics: item models, score tables and decision indices."""

from equating.decisions import Decisions, lee
from equating.distributions import Population, Quadrature, score_distribution
from equating.errors import InputError
from equating.models import Items, Metric, items_from_columns
from equating.scoring import Conventions, Scale, ScoreTable, score_table

__all__ = [
    "Conventions",
    "Decisions",
    "InputError",
    "Items",
    "Metric",
    "Population",
    "Quadrature",
    "Scale",
    "ScoreTable",
    "items_from_columns",
    "lee",
    "score_distribution",
    "score_table",
]
