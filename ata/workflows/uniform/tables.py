"""The tables of a batch of forms: the same code writes them and later verifies them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ata.files.folder import DOMAIN_TABLES, FORM_INDEX, TABLES
from ata.workflows.preequate import Preequated, preequate
from ata.workflows.result import Scoring
from constraints.bank import Form, Table, answer_keys
from equating import Items
from equating.base import Ints
from equating.scoring import Forms, fingerprints, score_tables


def tabulate(table: Table, items: Items, forms: Mapping[str, Form], scoring: Scoring) -> Preequated:
    """As `preequate`, but for all the forms at once where the method allows. Every item of theirs is scored."""
    if scoring.base_form or not scoring.calibrated:
        return preequate(table, items, forms, scoring)
    names, lists = np.array(list(forms), dtype=object), [form.items for form in forms.values()]
    used, members = np.unique(np.concatenate(lists), return_inverse=True)
    own = np.split(members, np.cumsum([len(each) for each in lists])[:-1])
    ids, keys = table.text("item_id")[used].tolist(), answer_keys(table)[used].tolist()
    prints = np.array(
        fingerprints(ids, keys, items[used], own, scoring.cuts, scoring.scale, scoring.table), dtype=object
    )

    def rows(parts: list[Ints], cuts: Mapping[str, float], form: Ints) -> tuple[pd.DataFrame, Ints, dict[str, Ints]]:
        found = score_tables(Forms.of(items, parts), cuts, scoring.scale, scoring.table)
        found.rows.insert(0, "form", names[form[found.form]])
        found.rows.insert(found.rows.shape[1] - 1, "fingerprint", prints[form[found.form]])
        return found.rows, found.form, found.raw_cuts

    tables, _, raw_cuts = rows(lists, scoring.cuts, np.arange(len(lists)))
    domain_tables, domains = pd.DataFrame(), table.text(scoring.domains) if scoring.domains else None
    if domains is not None and (
        parts := [(f, name) for f, each in enumerate(lists) for name in sorted(set(domains[each]) - {""})]
    ):
        form, domain = np.array([f for f, _ in parts]), np.array([name for _, name in parts], dtype=object)
        domain_tables, part, _ = rows([lists[f][domains[lists[f]] == name] for f, name in parts], {}, form)
        domain_tables.insert(1, "domain", domain[part])
        del domain_tables["level"]
    by_form = {name: {cut: int(raw[f]) for cut, raw in raw_cuts.items()} for f, name in enumerate(forms)}
    return Preequated(tables, domain_tables, by_form, dict(zip(forms, prints.tolist(), strict=True)))


def frames(
    items: Items, forms: Mapping[str, Form], scoring: Scoring, scored: Preequated, nearest: Ints
) -> dict[str, pd.DataFrame]:
    """What is written of these forms beside their items, by file. `nearest` is each one's overlap."""
    together = Forms.of(items, [form.items for form in forms.values()])
    index = {"form": list(forms), "fingerprint": list(scored.fingerprints.values()), "items": np.diff(together.start)}
    for name, cut in scoring.cuts.items() if scoring.calibrated else ():
        expected, _, information = (together.totals(curve[0]) for curve in together.items.item_curves(cut))
        raw = [own[name] for own in scored.raw_cuts.values()]
        figures = {"raw_cut": raw, "expected_score": expected, "information": information, "sem": information**-0.5}
        index |= {key if name == "cut" else f"{key} {name}": values for key, values in figures.items()}
    found = {FORM_INDEX: pd.DataFrame(index | {"overlap": nearest}), TABLES: scored.tables}
    return {name: frame for name, frame in (found | {DOMAIN_TABLES: scored.domain_tables}).items() if len(frame)}
