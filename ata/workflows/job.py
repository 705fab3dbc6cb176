"""A spec and its bank, read and checked together, with every problem reported at once."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ata.files.tables import TableSource, as_table, csv_text, read_bytes
from ata.spec import Spec, read_spec
from constraints.bank import Bank
from constraints.blueprint import Requirements, Thetas
from constraints.blueprint.requirements import Place
from equating import Scale
from equating.errors import Problems

SpecSource = str | Path | Mapping[str, Any] | Spec


@dataclass(frozen=True)
class Job:
    spec: Spec
    requirements: Requirements
    scale: Scale | None
    place: Place
    inputs: dict[str, dict[str, str]]  # by role: the file's name and SHA-256

    @property
    def bank(self) -> Bank:
        return self.requirements.bank


def load(spec: SpecSource, items: TableSource | None = None, also: Collection[str] = ()) -> Job:
    """`items` takes the place of the spec's item file. `also` names items to keep even if not eligible."""
    problems = Problems()
    file = read_spec(spec, problems)
    settings, place = file.spec, file.place
    scale = None
    with problems.at(place("scale")):
        scale = settings.reporting_scale(Thetas.of(settings.cut, settings.bank.metric))
    with problems.at():
        source = file.bank_path if items is None else items
        table = as_table(source, "bank", sheet=settings.bank.sheet)
        if settings.scoring.domains:
            with problems.at(place("scoring", "domains")):
                table.heading(settings.scoring.domains)
        bank = Bank.read(
            table,
            settings.bank,
            scale_id=settings.scale_id,
            also=also,
            problems=problems,
            where_place=place("bank", "where"),
        )
        requirements = Requirements.bind(settings, bank, settings.conventions(), place)
    problems.check()
    inputs = {"spec": digest(file.path or settings), "bank": digest(source)}
    return Job(settings, requirements, scale, place, inputs)


def digest(source: TableSource | Spec) -> dict[str, str]:
    if isinstance(source, str | Path):
        return {"file": Path(source).name, "sha256": hashlib.sha256(read_bytes(Path(source))).hexdigest()}
    text = source.model_dump_json() if isinstance(source, Spec) else csv_text(source.rename(columns=str))
    return {"sha256": hashlib.sha256(text.encode()).hexdigest()}
