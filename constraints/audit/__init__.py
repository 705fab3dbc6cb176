"""The judge: every rule and the objective, recomputed from item lists without the solver's rows."""

from constraints.audit.findings import ITEMS_PER_SET, USES, audit
from constraints.audit.holdings import ALL_FORMS, Holdings
from constraints.audit.ledger import Ledger
from constraints.audit.merit import Merit, merit
from constraints.audit.overlaps import Overlaps

__all__ = ["ALL_FORMS", "ITEMS_PER_SET", "USES", "Holdings", "Ledger", "Merit", "Overlaps", "audit", "merit"]
