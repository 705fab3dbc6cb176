"""Score tables for a set of forms: the same code writes them and later verifies them."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pandas as pd

from ata.workflows.result import Scoring
from constraints.bank import Table, answer_keys
from equating import Items, score_table
from equating.base import Ints
from equating.errors import Problems
from equating.scoring import fingerprint

_COLUMNS = ["raw", "theta", "se", "scale_unrounded", "scale", "scale_se"]


@dataclass(frozen=True)
class Preequated:
    tables: pd.DataFrame
    domain_tables: pd.DataFrame
    raw_cuts: dict[str, dict[str, int]]
    fingerprints: dict[str, str]


def preequate(table: Table, items: Items, forms: Mapping[str, Ints], scoring: Scoring) -> Preequated:
    """`forms` holds indexes into `table` and `items`."""
    ids, keys = table.text("item_id"), answer_keys(table)
    problems, raw_cuts, prints, tables, domain_tables = Problems(), {}, {}, [], []
    with ThreadPoolExecutor(2) as threads:
        jobs = [
            threads.submit(score_table, items[held], scoring.cuts, scoring.scale, scoring.table)
            for held in forms.values()
        ]
    for (form, held), job in zip(forms.items(), jobs, strict=True):
        prints[form] = fingerprint(
            ids[held].tolist(), keys[held].tolist(), items[held], scoring.cuts, scoring.scale, scoring.table
        )
        with problems.at(f"form {form}"):
            raw_cuts[form] = job.result().raw_cuts
            tables.append(job.result().rows.assign(form=form, fingerprint=prints[form]))
            domains = table.text(scoring.domains)[held] if scoring.domains else ids[:0]
            for domain in sorted(set(domains) - {""}):
                rows = score_table(items[held[domains == domain]], None, scoring.scale, scoring.table).rows
                domain_tables.append(rows.assign(form=form, domain=domain, fingerprint=prints[form]))
    problems.check()
    return Preequated(
        _stacked(tables, ["form", *_COLUMNS, "level", "fingerprint", "note"]),
        _stacked(domain_tables, ["form", "domain", *_COLUMNS, "fingerprint", "note"]),
        raw_cuts,
        prints,
    )


def _stacked(frames: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(frames, ignore_index=True)[columns] if frames else pd.DataFrame()
