"""Simulated specs that mix every kind of rule, design and objective, on banks from tiny to operational."""

import numpy as np
import pandas as pd

from benchmarks.cases import FACETS, Licensure, Reading

OBJECTIVES = (
    "maximin", "cuts", "information", "target_information", "soft", "maximin", "target_expected_score", "spread",
    "match", "cuts", "shortest", "target_sum", "named",
)  # fmt: skip


def mixture(number: int) -> tuple[dict, dict[str, pd.DataFrame]]:
    """A spec, and its files by name. Every fifth is a passage test."""
    return (_Passages if number % 5 == 4 else _Mixture)(number).drawn()


class _Mixture:
    def __init__(self, number: int) -> None:
        self.number, self.random = number, np.random.default_rng([2027, number])
        self.objective = OBJECTIVES[number % len(OBJECTIVES)]
        self.forms = self.one_of(1, 2, 2, 3, 3, 4, 6, 10)
        self.files: dict[str, pd.DataFrame] = {}

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def sometimes(self, share: float = 0.3) -> bool:
        return self.random.random() < share

    def drawn(self) -> tuple[dict, dict[str, pd.DataFrame]]:
        spec = self.base()
        self.aim(spec)
        return spec, self.files | {"items.csv": self.bank}

    def base(self) -> dict:
        self.length = self.one_of(12, 20, 30, 45, 60, 90, 150)
        size = max(int(self.forms * self.length * self.one_of(2, 3, 5, 8)), 5 * self.length, 150)
        self.bank = bank = Licensure(size, self.forms, self.length, seed=1000 + self.number).bank()
        model = self.one_of("rasch", "2pl", "3pl")
        if model != "rasch":
            bank["a"] = self.random.lognormal(0, 0.3, size).round(3)
        if model == "3pl":
            bank["c"] = self.random.beta(6, 28, size).round(3)
        self.per_item = {"rasch": 0.2, "2pl": 0.21, "3pl": 0.14}[model]  # roughly, information at the cut
        spec = {
            "bank": {"items": "items.csv", "model": model, "where": "status == 'active'"}
            | ({} if model == "rasch" else {"D": 1}),
            "forms": self.forms,
            "length": self.length,
            "cut": 0.2,
            "rules": self.content() + self.statistics() + self.relations(),
        }
        if self.sometimes(0.5):
            spec["sets"] = {"column": "case_id"}
        return spec | self.design()

    def content(self) -> list[dict]:
        rules, length = [], self.length
        for k, facet in enumerate(self.random.permutation(list(FACETS))[: self.one_of(1, 2, 3, 5)].tolist()):
            shares = FACETS[facet]
            counts = np.diff(np.round(np.cumsum([0, *shares.values()]) * length / 100)).astype(int).tolist()
            room = self.one_of(0, 1) if k == 0 else self.one_of(1, 2) + length // 60
            bounds = {name: [max(n - room, 0), n + room] for name, n in zip(shares, counts, strict=True)}
            rules.append({"count": "items", "by": facet, "bounds": bounds})
        if self.sometimes():
            rules.append({"count": "items", "where": "image == 1", "min": "5%", "max": "20%"})
        if self.sometimes():
            rules.append({"count": "items", "by": ["sex", "cognitive"], "max": "35%"})
        if self.forms > 1 and self.sometimes():
            rules.append({"count": "items", "by": "setting", "spread": "even"})
        return rules

    def statistics(self) -> list[dict]:
        length = self.length
        rules = [
            {"sum": "seconds", "min": 60 * length, "max": 64 * length},
            {"sum": "words", "max": 90 * length},
            {"mean": "p_value", "min": 0.66, "max": 0.68},
            {"mean": "point_biserial", "min": 0.23},
            {"information": -1.5, "min": round(0.45 * self.per_item * length, 2)},
        ]
        return [rule for rule in rules if self.sometimes(0.4)]

    def relations(self) -> list[dict]:
        bank = self.bank
        alone = self.random.permutation(bank.query("status == 'active' and case_id == ''")["item_id"]).tolist()
        bank["friend"] = bank["item_id"].map({item: f"F{k // 2}" for k, item in enumerate(alone[-20:])}).fillna("")
        rules = [
            {"enemy_pairs": [alone[k : k + 2] for k in range(10, 70, 2)]},
            {"friends": "friend"},
            {"together": alone[:2]},
            {"include": alone[2:4], "somewhere": True},
            {"exclude": "exposures >= 5"},
            {"past_forms": "past.csv", "max": self.length // 8},
        ]
        past = self.random.permutation(alone)[: 2 * self.length]
        self.files["past.csv"] = pd.DataFrame({"form": np.arange(len(past)) % 2, "item_id": past})
        return [{"enemies": "enemies"}] * self.sometimes(0.7) + [rule for rule in rules if self.sometimes(0.25)]

    def design(self) -> dict:
        design: dict = {}
        if self.forms > 1:
            if self.sometimes(0.35):
                design["reuse"] = {"max_uses": 2, "max_overlap": max(self.length // self.one_of(4, 8), 2)}
            if self.sometimes(0.5):
                design["parallel"] = {"expected_score": {"at": [-1, "cut", 1], "within": self.one_of(0.2, 0.5, 1)}}
                design["parallel"] |= {"raw_cut": "same"} if self.sometimes() else {}
            if self.length >= 30 and self.objective not in ("shortest", "named") and self.sometimes():
                design["anchors"] = {"count": self.length // 5, "design": self.one_of("common", "chained")}
        if self.sometimes(0.2):
            self.bank.loc[self.bank.query("case_id == '' and friend == ''").index[::8], "status"] = "new"
            design["pretest"] = {"count": max(self.length // 12, 2), "where": "status == 'new'", "max_uses": 2}
            self.bank.loc[self.bank["status"] == "new", ["seconds", "words"]] = 20
        return design

    def aim(self, spec: dict) -> None:
        length, information = self.length, self.length * self.per_item
        match self.objective:
            case "cuts":
                spec["cut"] = {"Basic": -0.8, "Proficient": 0.2, "Advanced": 1.1}
            case "information":
                spec["objective"] = {"information": [-1, 0, 1]}
            case "spread":
                spec["objective"] = {"information": [-1, 0, 1], "spread_weight": self.one_of(1, 4), "floor": 0.05}
            case "target_information":
                shape = {-1: 0.8, 0: self.one_of(1, 1.3), 1: 0.9}
                spec["objective"] = {"target_information": {t: round(s * information, 2) for t, s in shape.items()}}
            case "target_expected_score":
                spec["objective"] = {"target_expected_score": {-1: 0.33 * length, 0: 0.51 * length, 1: 0.7 * length}}
            case "target_sum":
                spec["objective"] = {"target_sum": {"seconds": 62 * length, "words": 85 * length}}
            case "match":
                self.files["model.csv"] = self.bank.query("status != 'new'")[["item_id"]].sample(length, random_state=0)
                spec["objective"] = {"match": "model.csv"}
            case "shortest":
                spec |= {"objective": "shortest", "length": [length // 2, 2 * length]}
                spec["rules"] = [rule for rule in spec["rules"] if "bounds" not in rule and "sum" not in rule]
                spec["rules"].append({"sem": "cut", "max": round(information**-0.5, 3)})
            case "soft":
                spec["rules"] += [
                    {"count": "items", "where": "b > 1", "min": length // 4, "weight": 0.05},
                    {"count": "items", "by": "key", "max": length // 5, "weight": 0.3},
                    {"sum": "seconds", "max": 55 * length, "weight": 0.002},
                ]
            case "named":
                cuts = np.linspace(-0.5, 0.8, max(self.forms, 2)).round(2).tolist()
                spec["forms"] = {f"Level {k + 1}": {"cut": cut} for k, cut in enumerate(cuts)}
                spec.pop("parallel", None)


class _Passages(_Mixture):
    def base(self) -> dict:
        self.forms, per_form, whole = min(self.forms, 6), self.one_of(3, 4, 5), self.sometimes(0.35)
        passages = max(self.forms * per_form * self.one_of(2, 3), 25) * (3 if whole else 1)
        case = Reading(passages, self.forms, per_form, whole, seed=1000 + self.number)
        self.bank, self.length, self.per_item = case.bank(), 7 * per_form, 0.3
        self.objective = self.one_of("cuts", "cuts", "information", "target_information", "maximin")
        spec = case.spec() | {"cut": 0.2}
        return spec if self.sometimes(0.5) else {key: spec[key] for key in spec if key != "parallel"}
