"""Formwright: automated test assembly with preequating built in."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ata.assembly import Options
    from ata.reports import write
    from ata.workflows.build import build, write_model
    from ata.workflows.check import check
    from ata.workflows.result import Result
    from ata.workflows.starter import starter_spec
    from ata.workflows.table import table
    from ata.workflows.verify import verify
    from equating import InputError

__all__ = [
    "InputError",
    "Options",
    "Result",
    "build",
    "check",
    "starter_spec",
    "table",
    "verify",
    "write",
    "write_model",
]

# Each name is imported on first use, so that `ata --help` and `ata table` do not wait for the solvers.
_HOMES = {
    "InputError": "equating",
    "Options": "ata.assembly",
    "Result": "ata.workflows.result",
    "build": "ata.workflows.build",
    "check": "ata.workflows.check",
    "starter_spec": "ata.workflows.starter",
    "table": "ata.workflows.table",
    "verify": "ata.workflows.verify",
    "write": "ata.reports",
    "write_model": "ata.workflows.build",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ata' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
