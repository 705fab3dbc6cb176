"""Statistics that need no model. Totals are taken as shares of the points offered, so forms may differ in length."""

import numpy as np
import pandas as pd

from equating.base import Floats, Ints, Mask
from equating.responses import Responses

QUANTILES = 5
_FINE = 200  # groups of persons, from which each item's own quantiles are made


def ratio(top: Floats | Ints, bottom: Floats | Ints) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 1e-12, bottom, np.nan))


def ranked(values: Floats, groups: int) -> Ints:
    """Each value's quantile. Equal values share one."""
    return np.asarray(np.searchsorted(np.sort(values), values) * groups // len(values))


def quantiles(responses: Responses, ability: Floats, groups: int) -> Ints:
    """For each response, the person's quantile among those who took that item."""
    cell = responses.index * _FINE + responses.repeated(ranked(ability, _FINE))
    counts = np.bincount(cell, minlength=len(responses.ids) * _FINE).reshape(-1, _FINE)
    middle = (counts.cumsum(axis=1) - counts / 2) / counts.sum(axis=1, keepdims=True).clip(1)
    return np.asarray((middle * groups).astype(np.int32).ravel()[cell])


class Classical:
    def __init__(self, responses: Responses, top: Ints) -> None:
        self.responses, self.top, self.n = responses, top, responses.counts.sum(axis=0)
        points, raw = top[responses.index], responses.raw
        offered = responses.by_person(points)
        self.share = raw / offered.clip(1)
        rest = (responses.repeated(raw) - responses.score) / (responses.repeated(offered) - points).clip(1)
        self.total, self.rest = self._standard(responses.repeated(self.share)), self._standard(rest)

    def items(self) -> pd.DataFrame:
        given = self.responses
        score = self._standard(1.0 * given.score)
        return pd.DataFrame(
            {
                "n": self.n,
                "p_value": ratio(given.by_item(given.score), self.n * self.top),
                "point_biserial": ratio(given.by_item(score * self.rest), self.n),
                "item_total_r": ratio(given.by_item(score * self.total), self.n),
            }
        )

    def options(self, keyed: Mask) -> pd.DataFrame:
        """A row for each option that was chosen, or each score. An omit is the option ""."""
        given = self.responses
        names = given.options or tuple(map(str, range(len(given.counts))))
        cell = given.index * len(names) + (given.score if given.option is None else given.option)
        n = np.bincount(cell)
        used = np.flatnonzero(n)
        (item, option), n = np.divmod(used, len(names)), n[used]
        share, quantile = n / self.n[item], quantiles(given, self.share, QUANTILES)

        def mean(values: Floats | Ints) -> Floats:
            return np.asarray(np.bincount(cell, values)[used] / n)

        odds, score = np.sqrt(ratio(share, 1 - share)), mean(given.score).round().astype(int)
        size = len(given.ids) * len(names) * QUANTILES
        counts = np.bincount(cell * QUANTILES + quantile, minlength=size).reshape(len(given.ids), len(names), -1)
        chosen, label = ratio(counts[item, option], counts.sum(axis=1)[item]), np.array(names, object)[option]
        return pd.DataFrame(
            {
                "item_id": given.ids[item],
                "option": label,
                "role": np.select([label == "", ~keyed[item], score > 0], ["omit", "score", "key"], "distractor"),
                "n": n,
                "share": share,
                "mean_total": mean(given.repeated(1.0 * given.raw)),
                "r_total": mean(self.total) * odds,
                "r_rest": mean(self.rest) * odds,
                **{f"quantile{k + 1}": chosen[:, k] for k in range(QUANTILES)},
            }
        )

    def _standard(self, values: Floats) -> Floats:
        """As z-scores among those who took each item."""
        given = self.responses
        centred = values - ratio(given.by_item(values), self.n)[given.index]
        centred *= ratio(np.ones(1), np.sqrt(ratio(given.by_item(centred**2), self.n)))[given.index]
        return np.asarray(centred)


def reliability(responses: Responses, fewest: int) -> tuple[pd.DataFrame, Floats]:
    """Cronbach's alpha for each booklet, and its mean over persons without each item."""
    rows, (sums, persons) = [], np.zeros((2, len(responses.ids)))
    for booklet in responses.booklets(fewest):
        size, total = len(booklet.items), booklet.scores.sum(axis=1)
        if size < 3 or not total.var():
            continue
        variances = booklet.scores.var(axis=0)
        alpha = size / (size - 1) * (1 - variances.sum() / total.var())
        rest = total.var() + variances - 2 * (total - total.mean()) @ booklet.scores / len(total)
        sums[booklet.items] += len(total) * (size - 1) / (size - 2) * (1 - ratio(variances.sum() - variances, rest))
        persons[booklet.items] += len(total)
        sd = total.std(ddof=1)
        rows.append((int(booklet.persons[0]), len(total), size, total.mean(), sd, alpha, sd * max(1 - alpha, 0) ** 0.5))
    columns = ["first_person", "persons", "items", "mean", "sd", "alpha", "sem"]
    return pd.DataFrame(rows, columns=columns), ratio(sums, persons)
