"""Random tiny problems, and their answers by exhaustive search. It shares no code with the product."""

import math
from collections import Counter
from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd

EPS = 1e-9


def probabilities(item, theta, D=1.7):
    """Category probabilities, straight from the textbook formulas."""
    model = item["model"]
    slope = 1 if model in ("rasch", "pcm") else item["alpha"] if model == "2ppc" else D * item["a"]
    stem = "gamma" if model == "2ppc" else "b"
    steps = [item[key] for k in range(1, 6) if not pd.isna(item.get(key := f"{stem}{k}"))]
    if model in ("rasch", "1pl", "2pl", "3pl"):
        c = item["c"] if model == "3pl" else 0
        p = c + (1 - c) / (1 + math.exp(-slope * (theta - item["b"])))
        return [1 - p, p]
    if model == "grm":
        above = [1, *(1 / (1 + math.exp(-slope * (theta - b))) for b in steps), 0]
        return [above[k] - above[k + 1] for k in range(len(steps) + 1)]
    by = 1 if model == "2ppc" else slope
    weights = [math.exp(k * slope * theta - by * sum(steps[:k])) for k in range(len(steps) + 1)]
    return [weight / sum(weights) for weight in weights]


def expected(item, theta):
    return sum(k * p for k, p in enumerate(probabilities(item, theta)))


def information(item, theta, h=1e-5):
    below, at, above = (probabilities(item, theta + step) for step in (-h, 0, h))
    return sum(((hi - lo) / (2 * h)) ** 2 / p for lo, p, hi in zip(below, at, above, strict=True))


def random_item(random, model):
    item = {"model": model}
    slope, steps = round(random.uniform(0.5, 1.6), 2), random.normal(0, 0.9, random.integers(2, 4)).round(2)
    if model not in ("rasch", "pcm"):
        item["alpha" if model == "2ppc" else "a"] = slope
    if model in ("rasch", "1pl", "2pl", "3pl"):
        return item | {"b": steps[0]} | ({"c": round(random.uniform(0.05, 0.25), 2)} if model == "3pl" else {})
    steps = np.sort(steps) + 0.1 * np.arange(len(steps)) if model == "grm" else steps
    return item | {f"{'gamma' if model == '2ppc' else 'b'}{k + 1}": step for k, step in enumerate(steps)}


MODELS = ["rasch", "1pl", "2pl", "3pl", "pcm", "gpcm", "2ppc", "grm"]


def random_problem(seed):
    """A bank and a spec that uses a random handful of the rule kinds."""
    random = np.random.default_rng(seed)
    size, forms, length = int(random.integers(8, 11)), int(random.integers(1, 4)), int(random.integers(2, 5))
    length = min(length, 3) if forms == 3 else length
    bank = pd.DataFrame([random_item(random, random.choice(MODELS)) for _ in range(size)])
    bank["item_id"] = [f"i{k}" for k in range(size)]
    bank["area"] = random.permutation(["x", "y"] * 3 + list(random.choice(["x", "y", "z", ""], size - 6)))
    bank["time"] = random.integers(-10, 40, size) / 10
    bank["foes"] = ["|".join(random.choice(list("EFGH"), random.choice([0, 0, 1, 2]))) for _ in range(size)]
    bank["rivals"] = [f"i{(k + 2) % size}, i{(k + 5) % size}" * (k % 3 == 0) for k in range(size)]
    bank["set"] = (["s", "s", "t", "t", random.choice(["t", "u"]), random.choice(["", "u"])] + [""] * 5)[:size]
    bank["genre"] = bank["set"].map({"s": "prose", "t": "verse", "u": "prose", "": ""})
    bank["status"] = ["ok"] * (size - 1) + [random.choice(["ok", "ok", "gone"])]

    def sometimes(chance):
        return random.random() < chance

    def limits(middle, spread):
        low, high = np.sort(random.normal(middle, spread, 2) + np.array([-spread, spread])).round(1).tolist()
        return [{"min": low}, {"max": high}, {"min": low, "max": high}][random.integers(3)]

    options = [
        {"count": "items", "by": "area", "bounds": {"x": int(random.integers(1, 3)), "y": [0, 2]}},
        {"count": "items", "by": "area", "max": 2},
        {"count": "items", "where": "time > 1 or area == 'x'", "min": 1, "max": length - 1},
        {"sum": "time", **limits(1.5 * length, 1.2)},
        {"mean": "time", **limits(1.5, 0.5)},
        {"mean": "time", "by": "area", **limits(1.5, 1.2)},
        {"information": 1, **limits(0.5 * length, 0.4)},
        {"expected_score": -0.5, **limits(0.55 * length, 0.4)},
        {"enemies": "foes"},
    ]
    spec = {
        "bank": {"D": 1.7, "where": "status == 'ok'"},
        "forms": forms,
        "length": length,
        "cut": {"Low": -0.3, "High": 0.4} if sometimes(0.3) else {"cut": 0.2},
        "reuse": {"max_uses": int(random.integers(1, 4))},
        "parallel": {},
        "rules": [rule for rule in options if sometimes(0.22)],
    }
    spec["rules"] += [{"enemy_ids": "rivals"}] * (seed % 5 == 0)
    spec["rules"] += [{"count": "points", "by": "area", "bounds": {"x": ["20%", "60%"]}}] * (seed % 7 == 1)
    spec["rules"] += [{"count": "points", "max": length + 3}] * (seed % 7 == 2)
    if sometimes(0.5):
        spec["reuse"]["max_overlap"] = int(random.integers(0, length))
    if sometimes(0.5):
        spec["sets"] = {"column": "set", "items": ["all", [1, 2], [2, 3]][random.integers(3)]}
        spec["sets"] |= {"max_uses": 1} if sometimes(0.4) else {}
        spec["rules"] += [{"count": "sets", "min": 1}] * sometimes(0.4)
        spec["rules"] += [{"count": "sets", "by": "genre", "bounds": {"prose": [0, 1]}}] * sometimes(0.4)
    for key in ("expected_score", "information"):
        if sometimes(0.25):
            spec["parallel"][key] = {"at": [-1, 0.5], "within": round(random.uniform(0.1, 0.8), 2)}
    if sometimes(0.25):
        spec["parallel"]["raw_cut"] = "same"
    return bank, spec


def _within(value, low, high):
    return (low is None or value >= low - EPS) and (high is None or value <= high + EPS)


def _meets(rule, form):
    if "enemy_ids" in rule:
        return not any(other["item_id"] in item["rivals"].split(", ") for item in form for other in form)
    if "enemies" in rule:
        labels = [label for item in form for label in set(item["foes"].split("|")) if label]
        return len(labels) == len(set(labels))
    if "where" in rule:
        form = [item for item in form if item["time"] > 1 or item["area"] == "x"]
    by, both = rule.get("by"), (rule.get("min"), rule.get("max"))
    bounds = rule.get("bounds") or dict.fromkeys("xyz" if by else [None], both)
    for value, limit in bounds.items():
        items = [item for item in form if not by or item[by] == value]
        if rule.get("count") == "points":
            total, whole = (sum(len(probabilities(item, 0)) - 1 for item in part) for part in (items, form))
            if by:
                total, limit = 100 * total / whole, [float(end.removesuffix("%")) for end in limit]
        elif "count" in rule:
            total = len(items) if rule["count"] == "items" else len({item["set"] for item in items} - {""})
        elif "information" in rule:
            total = sum(information(item, rule["information"]) for item in items)
        elif "expected_score" in rule:
            total = sum(expected(item, rule["expected_score"]) for item in items)
        elif items or "sum" in rule:
            total = sum(item["time"] for item in items) / (len(items) if "mean" in rule else 1)
        else:
            continue
        if not _within(total, *((limit, limit) if isinstance(limit, int) else limit)):
            return False
    return True


def form_is_valid(form, items, spec):
    if sets := spec.get("sets"):
        sizes = Counter(item["set"] for item in items if item["status"] == "ok")
        for name, taken in Counter(item["set"] for item in form if item["set"]).items():
            if not _within(taken, *((sizes[name],) * 2 if sets["items"] == "all" else sets["items"])):
                return False
    whole = len(form) == spec["length"] and all(item["status"] == "ok" for item in form)
    return whole and all(_meets(rule, form) for rule in spec["rules"])


def forms_fit_together(forms, spec):
    ids = [{item["item_id"] for item in form} for form in forms]
    if max(Counter(item for form in ids for item in form).values()) > spec["reuse"]["max_uses"]:
        return False
    if any(len(a & b) > spec["reuse"].get("max_overlap", math.inf) for a, b in combinations(ids, 2)):
        return False
    set_uses = Counter(name for form in forms for name in {item["set"] for item in form} if name)
    if max(set_uses.values(), default=0) > spec.get("sets", {}).get("max_uses", math.inf):
        return False
    for key, curve in (("expected_score", expected), ("information", information)):
        for theta in spec["parallel"].get(key, {}).get("at", ()):
            totals = [sum(curve(item, theta) for item in form) for form in forms]
            if max(totals) - min(totals) > spec["parallel"][key]["within"]:
                return False
    return "raw_cut" not in spec["parallel"] or all(
        len({math.ceil(sum(expected(item, cut) for item in form)) for form in forms}) == 1
        for cut in spec["cut"].values()
    )


def lowest_information(form, spec):
    return min(sum(information(item, cut) for item in form) for cut in spec["cut"].values())


def optimum(bank, spec):
    """The best objective, or None if nothing can be built."""
    items = bank.to_dict("records")
    forms = [form for form in combinations(items, spec["length"]) if form_is_valid(form, items, spec)]
    forms.sort(key=lambda form: -lowest_information(form, spec))
    for k, worst in enumerate(forms):
        for others in combinations_with_replacement(forms[: k + 1], spec["forms"] - 1):
            if forms_fit_together([worst, *others], spec):
                return lowest_information(worst, spec)
    return None
