"""Item response models."""

from equating.models.items import Curves, Items
from equating.models.parameters import MODELS, NEEDS_D, Metric, is_parameter, items_from_columns

__all__ = ["MODELS", "NEEDS_D", "Curves", "Items", "Metric", "is_parameter", "items_from_columns"]
