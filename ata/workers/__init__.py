"""Many independent tasks, on this machine's cores or on a Dask cluster."""

from ata.workers.dispatch import Lost, Workers, run_all
from ata.workers.edition import edition

__all__ = ["Lost", "Workers", "edition", "run_all"]
