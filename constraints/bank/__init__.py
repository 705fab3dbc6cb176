"""Item banks: text cells, filters over them, and validated parameters."""

from constraints.bank.bank import Bank, BankSettings, answer_keys, read_items, require_scored
from constraints.bank.filters import select
from constraints.bank.table import Table

__all__ = ["Bank", "BankSettings", "Table", "answer_keys", "read_items", "require_scored", "select"]
