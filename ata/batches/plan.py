"""The jobs of a batch: each spec under each combination of the varied settings."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ata.assembly import Options
from ata.files.sources import sha256
from ata.spec import Spec
from equating.errors import InputError, Problems, suggest

MAX_JOBS = 10_000
JOBS, SPEC = "jobs", "spec.yaml"
_LONGEST = 80
_RESERVED = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")  # on Windows

Specs = str | Path | Sequence[str | Path] | Mapping[str, str | Path]
Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Planned:
    out: Path  # the batch's folder, resolved
    name: str
    label: str  # of the spec
    spec: Path
    settings: dict[str, Any]  # its place in the grid
    options: Options

    @property
    def folder(self) -> Path:
        return self.out / JOBS / self.name

    @property
    def changes(self) -> dict[str, Any]:
        """To the spec. Sorted, so that a section is set before its parts."""
        return {key: self.settings[key] for key in sorted(self.settings) if key not in Options.model_fields}

    @property
    def origin(self) -> str:
        try:
            return Path(os.path.relpath(self.spec, self.folder)).as_posix()
        except ValueError:  # on another drive
            return self.spec.as_posix()

    @property
    def variant(self) -> str:
        """The job's own spec, by which `ata replace` holds its forms to the rules that they were built under."""
        changes = "".join(f"  {_json(key)}: {_json(value)}\n" for key, value in self.changes.items())
        return f"from: {_json(self.origin)}\n" + f"with:\n{changes}" * bool(changes)

    def placed(self, error: str) -> str:
        """With each line of `variant` named by its setting, since a job that fails leaves no such file."""
        for line, key in enumerate(self.changes, 3):
            error = error.replace(f"{self.folder / SPEC}, line {line}:", f"the varied {key}:")
        return error


def plan(specs: Specs, grid: Grid, options: Options, out: Path) -> list[Planned]:
    listed, values = _labelled(specs), _values(grid)
    count = len(listed) * math.prod(map(len, values.values()))
    if not 0 < count <= MAX_JOBS:
        raise InputError(f"a batch needs from 1 to {MAX_JOBS:,} jobs, and this has {count:,}")
    cells = [dict(zip(values, cell, strict=True)) for cell in product(*values.values())]
    chosen = [_options(options, cell) for cell in cells]
    jobs = [
        Planned(out, _title(label, cell), label, spec, cell, own)
        for label, spec in listed
        for cell, own in zip(cells, chosen, strict=True)
    ]
    times = Counter(job.name.casefold() for job in jobs)
    return [replace(job, name=_safe(job, times[job.name.casefold()] > 1)) for job in jobs]


def shown(value: Any) -> str:
    return value if isinstance(value, str) else _json(value).replace('"', "")


def _labelled(specs: Specs) -> list[tuple[str, Path]]:
    """A spec goes by its file's name, or by its folder's if the file is just spec.yaml."""
    if isinstance(specs, Mapping):
        given = list(specs.items())
    else:
        given = [("", spec) for spec in ([specs] if isinstance(specs, str | Path) else specs)]
    if not all(isinstance(spec, str | Path) for _, spec in given):
        raise InputError("a batch takes its specs as files, which each job's folder then names")
    paths = [(label, Path(spec).parent.resolve() / Path(spec).name) for label, spec in given]
    return list(dict.fromkeys((label or (p.parent.name if p.stem == "spec" else p.stem), p) for label, p in paths))


def _values(grid: Grid) -> dict[str, list[Any]]:
    """Each key's distinct values, as a spec has them: with every scalar as text."""
    problems, known, found = Problems(), [*Spec.model_fields, *Options.model_fields], {}
    for key, values in grid.items():
        first = key.partition(".")[0]
        if not (first in Spec.model_fields or key in Options.model_fields) or not all(key.split(".")):
            problems.add(f"{key!r} cannot be varied, being no key of a spec and no option; {suggest(first, known)}")
        elif isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not 0 < len(values) <= MAX_JOBS:
            problems.add(f"give {key} a list of 1 to {MAX_JOBS:,} values")
        else:
            found[key] = list({_json(own): own for own in map(_as_text, values)}.values())
    problems.check()
    return found


def _as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_text(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    return None if value is None else str(value)


def _options(options: Options, cell: dict[str, Any]) -> Options:
    try:
        return Options(**options.model_dump() | {key: cell[key] for key in cell if key in Options.model_fields})
    except ValidationError as error:
        raise InputError(
            *(f"{own['loc'][0]} cannot be {own['input']!r}: {own['msg']}" for own in error.errors())
        ) from None


def _title(label: str, cell: dict[str, Any]) -> str:
    return "_".join([label, *(f"{key}-{shown(cell[key])}" for key in sorted(cell))])


def _safe(job: Planned, shared: bool) -> str:
    """One plain folder name on any system. Where that loses something, or two jobs share it, a digest is added."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", job.name)[:_LONGEST].strip(".-")
    if name and name == job.name and not shared and not _RESERVED.fullmatch(name):
        return name
    whole = [job.label, replace(job, name="job").origin if shared else "", sorted(job.settings.items())]
    name = name.replace(".", "-") if _RESERVED.fullmatch(name) else name
    return f"{name}-{sha256(json.dumps(whole).encode())[:10]}".lstrip("-")


def _json(value: Any) -> str:
    """Which is YAML too."""
    return json.dumps(value, ensure_ascii=False)
