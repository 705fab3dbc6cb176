"""Each form's issued table beside the one that its own candidates' responses give."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ata.workflows.calibration.seating import Seating
from ata.workflows.forms.preequate import form_table
from equating.base import Ints
from equating.linking import Form
from equating.models import widened


def postequate(seating: Seating, raw: Ints, linked: Mapping[str, Form]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The decisions by form and cut, and both tables by form and raw score.

    An item that could not be estimated again keeps the parameters that it was issued with.
    """
    issued, decisions, tables = seating.issued, [], []
    ids, scoring = issued.listed.text("item_id"), issued.scoring
    for name, own in linked.items():
        form, parameters, scores = issued.forms[name], issued.items.parameters, raw[seating.names == name]
        rows = [row for row in form.scored.tolist() if ids[row] in own.rows]
        parameters[rows] = widened(
            own.items.parameters[[own.rows[item] for item in ids[rows]]], parameters.shape[1], np.inf
        )
        pre, post = (
            form_table(items, form, scoring.cuts_of(name), scoring)
            for items in (issued.items, issued.items.with_parameters(parameters))
        )
        for cut in pre.raw_cuts:
            before, after = scores >= pre.raw_cuts[cut], scores >= post.raw_cuts[cut]
            decisions.append(
                {
                    "form": name,
                    "cut": cut,
                    "candidates": len(scores),
                    "raw_cut_pre": pre.raw_cuts[cut],
                    "raw_cut_post": post.raw_cuts[cut],
                    "pass_rate_pre": before.mean(),
                    "pass_rate_post": after.mean(),
                    "decisions_differ": int((before != after).sum()),
                }
            )
        table = pd.DataFrame({"form": name, "raw": pre.rows["raw"]})
        table["candidates"] = np.bincount(scores, minlength=table["raw"].max() + 1)[table["raw"]]
        for column in ("theta", "scale", "level"):
            table[f"{column}_pre"], table[f"{column}_post"] = pre.rows[column], post.rows[column]
        tables.append(table)
    return pd.DataFrame(decisions), pd.concat(tables, ignore_index=True)
