"""Sets of forms side by side, and with responses the equating methods too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ata.files.folder import FORMS
from ata.files.sources import digest
from ata.files.tables import TableSource, as_table
from ata.spec import SpecSource
from ata.studies.pairs import Evidence
from ata.studies.sets import cuts_of, describe, read_sets, unequal_lengths, unequal_points
from ata.studies.sittings import read_scores
from ata.workflows.calibration.reading import Reading
from ata.workflows.forms.evaluate import versions
from ata.workflows.forms.job import Job
from equating import InputError, Quadrature
from equating.decisions import Group
from equating.errors import Problems, suggest


class ComparisonSummary(BaseModel):
    format: Literal[1] = 1
    command: Literal["compare"] = "compare"
    cuts: dict[str, float]
    population: str
    screen: float
    notes: list[str]
    versions: dict[str, str]
    inputs: dict[str, dict[str, str]]


@dataclass(frozen=True)
class Comparison:
    """The first set is the baseline. The tables from `sittings` on are empty without responses."""

    summary: ComparisonSummary
    paths: list[Path]  # that were read
    sets: pd.DataFrame  # blueprint, spread, overlap and bank use
    forms: pd.DataFrame  # by form and cut
    between: pd.DataFrame  # agreement of two different forms
    misses: pd.DataFrame  # the audits' rows that are not met
    curves: pd.DataFrame
    sittings: pd.DataFrame = field(default_factory=pd.DataFrame)  # Huynh's indices, by form and cut as issued
    methods: pd.DataFrame = field(default_factory=pd.DataFrame)  # by pair, method and cut
    equivalents: pd.DataFrame = field(default_factory=pd.DataFrame)
    health: pd.DataFrame = field(default_factory=pd.DataFrame)
    anchors: pd.DataFrame = field(default_factory=pd.DataFrame)


def compare(
    spec: SpecSource,
    sets: Mapping[str, TableSource],
    *,
    items: TableSource | None = None,
    abilities: TableSource | None = None,
    responses: Mapping[str, TableSource] | None = None,
    base: str | None = None,
    pairs: Sequence[tuple[str, str]] = (),
    screen: float = 0.3,
    reading: Reading | None = None,
    blank_is_omit: bool = False,
    allow_unequal: bool = False,
) -> Comparison:
    """`sets` holds each label's list of forms, or its build folder, and `responses` any label's responses.

    `abilities`, with a column `theta` and any `weight`, is an observed population in place of the spec's.
    `pairs` are (new, base) forms, named as in `Manual:3`; by default every form with responses is equated to `base`.
    """
    sets = {k: Path(v) / FORMS if isinstance(v, str | Path) and Path(v).is_dir() else v for k, v in sets.items()}
    responses, problems = responses or {}, Problems()
    for label in (label for label in responses if label not in sets):
        problems.add(f"there are responses for {label!r}, but no such set; {suggest(label, sets)}")
    if (base or pairs) and not responses:
        problems.add("a base form or a pair needs responses; give them with --responses LABEL=FILE")
    if not screen > 0:
        problems.add(f"the screen is {screen:g} logits; it must be above 0")
    problems.check()
    read = read_sets(spec, sets, items)
    job, unequal = next(iter(read.values())).job, unequal_lengths(read)
    if unequal and not allow_unequal:
        raise InputError(f"the {unequal}; mend the lists, or compare them as they are with --allow-unequal")
    notes = [f"The {unequal}. Differences in raw points include that." if unequal else unequal_points(read)]
    notes += [note for own in read.values() for note in own.job.bank.notes]
    (population, described), scores = _population(job, abilities), {}
    for label, source in responses.items():
        with problems.at(label):
            scores[label], said = read_scores(read[label], source, reading or Reading(), blank_is_omit)
            notes += [f"Responses to {label}. {note}" for note in said]
    problems.check()
    tables = describe(read, population)
    if scores:
        evidence = Evidence(read, scores)
        tables |= {"sittings": evidence.sittings} | evidence.equate(evidence.pairs(pairs, base), screen)
        notes += evidence.notes
    sources = {f"forms of {label}": source for label, source in sets.items()}
    sources |= {f"responses of {label}": source for label, source in responses.items()}
    sources |= {} if abilities is None else {"abilities": abilities}
    summary = ComparisonSummary(
        cuts=cuts_of(job),
        population=described,
        screen=screen,
        notes=list(dict.fromkeys(filter(None, notes))),
        versions=versions(),
        inputs=job.inputs | {role: digest(source) for role, source in sources.items()},
    )
    return Comparison(summary, paths_read(job, items, *sources.values()), **tables)


def paths_read(job: Job, *sources: TableSource | None) -> list[Path]:
    named = [job.file.files.folder / name for name in job.file.files.digests]
    return [*named, *(Path(source) for source in sources if isinstance(source, str | Path))]


def _population(job: Job, abilities: TableSource | None) -> tuple[Group, str]:
    if abilities is None:
        if (normal := job.spec.theta_population()) is None:
            raise InputError(
                f"{job.file.place()}: sets are compared in one population; add one, as in "
                "population: {mean: 1.0, sd: 0.8}, or give --abilities"
            )
        return normal, f"normal, mean {normal.mean:g}, SD {normal.sd:g}"
    table, problems = as_table(abilities, "abilities", ["theta"]), Problems()
    theta, weight = table.numbers("theta"), table.numbers("weight") if table.find("weight") else np.ones(len(table))
    problems.add_each(
        f"{table.place(row)}: each row needs a theta from -20 to 20, in logits, and any weight must be 0 or more"
        for row in np.flatnonzero(~((abs(theta) <= 20) & (weight >= 0))).tolist()
    )
    problems.check()
    # A node for each candidate would be slow; those within 0.01 of theta are pooled, but never across a cut.
    side = np.searchsorted(list(cuts_of(job).values()), theta, side="right")
    bins = pd.DataFrame({"theta": theta, "weight": weight}).groupby([side, np.floor(theta * 100)])
    pooled = Quadrature(bins["theta"].median().to_numpy(), bins["weight"].sum().to_numpy())
    return pooled, f"observed, the {len(table):,} rows of {Path(table.source).name}"
