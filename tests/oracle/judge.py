"""The manual's meaning of a spec, applied to one set of forms at a time."""

import math
from collections import Counter
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

from tests.oracle import models
from tests.oracle.problems import FILTERS, PAST, REFERENCE, STIMULI

EPS = 1e-9
OVER_ALL = ("sum", "enemies", "enemy_ids", "enemy_pairs", "friends", "together", "include", "exclude")
STIMULUS = STIMULI.set_index("set").to_dict("index")


class Form(NamedTuple):
    operational: frozenset
    anchors: frozenset = frozenset()
    pretest: frozenset = frozenset()

    @property
    def scored(self):
        return self.operational | self.anchors

    @property
    def all(self):
        return self.scored | self.pretest


def optimum(bank, spec):
    """The best objective, or None if nothing can be built."""
    return Judge(bank, spec).optimum()


def ends(limit):
    return list(limit) if isinstance(limit, list | tuple) else [limit, limit]


def outside(value, low, high):
    miss = max(0 if low is None else low - value, 0 if high is None else value - high)
    return miss if miss > EPS else 0


class Judge:
    def __init__(self, bank, spec):
        self.spec, self.items = spec, {item["item_id"]: item for item in bank.to_dict("records")}
        self.eligible, self.new = ({i for i, item in self.items.items() if item["status"] == s} for s in ("ok", "new"))
        named = spec["forms"] if isinstance(spec["forms"], dict) else {k + 1: {} for k in range(spec["forms"])}
        self.names = list(named)
        self.plans = [{"length": spec["length"], "cut": spec["cut"], "rules": []} | own for own in named.values()]
        self.anchors, self.sets = spec.get("anchors", {}), spec.get("sets", {})
        self.objective = spec.get("objective", {"maximin": None})
        self.minimised = isinstance(self.objective, str) or not {"maximin", "information"} & set(self.objective)
        count = len(self.plans)
        chained = self.anchors.get("design") == "chained" and count > 1
        self.links = [(f, f + 1) for f in range(count - 1)] if chained else [tuple(range(count))] * bool(self.anchors)
        self.curve = cache(lambda name, i, theta: getattr(models, name)(self.items[i], theta))
        self.form_cost, self.optimum, self._members = cache(self._form_cost), cache(self._optimum), {}

    def _optimum(self):
        """A cost is never negative, so forms whose merit does not beat the best so far need no further judging."""
        best, sign = None, -1 if self.minimised else 1
        for forms in self._every_choice():
            if best is None or sign * self._merit(forms) > sign * best:
                value = self.value(forms)
                if value is not None and (best is None or sign * value > sign * best):
                    best = value
        return best

    def value(self, forms):
        """The objective, or None if a hard rule is broken."""
        cost = sum(self.form_cost(f, form) for f, form in enumerate(forms))
        if cost == math.inf or not self._reuse_is_kept(forms):
            return None
        cost = cost / len(forms) + self._anchor_cost(forms) / max(len(self.links), 1) + self._cost_across(forms)
        return None if cost == math.inf else self._merit(forms) + (cost if self.minimised else -cost)

    def _every_choice(self):
        count, slots = self.anchors.get("count", 1), self.spec.get("pretest", {}).get("count", 0)
        alike = len(self.plans) > 1 and not self.anchors and all(plan == self.plans[0] for plan in self.plans)
        alike = alike and not any("forms" in rule for rule in self.spec["rules"])
        for linked in product(combinations(sorted(self.eligible), count), repeat=len(self.links)):
            choices, rest = [], sorted(self.eligible.difference(*linked))
            for f, plan in enumerate(self.plans):
                own = frozenset().union(*(items for items, link in zip(linked, self.links, strict=True) if f in link))
                fewest, most = ends(plan["length"])
                forms = (
                    Form(frozenset(items), own, frozenset(pretest))
                    for size in range(max(fewest - len(own), 0), most - len(own) + 1)
                    for items in combinations(rest, size)
                    for pretest in combinations(sorted(self.new), slots)
                )
                choices.append([form for form in forms if self.form_cost(f, form) < math.inf])
            yield from self._extended([], choices, 0, alike)

    def _extended(self, forms, choices, start, alike):
        if len(forms) == len(choices):
            yield forms
            return
        uses = Counter(i for form in forms for i in form.operational)
        spent = {i for i, n in uses.items() if n >= self.spec["reuse"]["max_uses"]}
        for k, form in enumerate(choices[len(forms)][start:], start):
            if spent.isdisjoint(form.operational):
                yield from self._extended([*forms, form], choices, k if alike else 0, alike)

    # One form

    def _form_cost(self, f, form):
        plan, pretest = self.plans[f], self.spec.get("pretest", {})
        fits = not outside(len(form.scored), *ends(plan["length"])) and len(form.pretest) == pretest.get("count", 0)
        if not (fits and form.scored <= self.eligible and form.pretest <= self.new and self._sets_are_kept(form)):
            return math.inf
        cost = sum(self._cost(rule, form.pretest, None) for rule in pretest.get("rules", ()))
        for rule in self.spec["rules"] + plan["rules"]:
            if self.names[f] in rule.get("forms", self.names) and not {"within", "spread", "somewhere"} & set(rule):
                cost += self._cost(rule, self._part(rule, form), plan["length"])
        return cost

    def _part(self, rule, form):
        usual = "operational" if "past_forms" in rule else "all" if set(rule) & set(OVER_ALL) else "scored"
        return getattr(form, rule.get("over", usual))

    def _sets_of(self, ids):
        """A pretest item on a scored set does not bring that set."""
        scored = {self.items[i]["set"] for i in self.eligible}
        own = {self.items[i]["set"] for i in ids if i in self.eligible or self.items[i]["set"] not in scored}
        return own - {""} if self.sets else set()

    def _sets_are_kept(self, form):
        for name in {self.items[i]["set"] for i in form.all} - {""} if self.sets else ():
            scored, new = ({i for i in pool if self.items[i]["set"] == name} for pool in (self.eligible, self.new))
            sizes = self.sets["items"]
            sizes = ends(len(scored)) if sizes == "all" else [STIMULUS[name].get(end, end) for end in sizes]
            if outside(len(scored & form.all), *sizes) if scored else not new <= form.all:
                return False
        return True

    def _cost(self, rule, ids, length):
        miss = sum(self._misses(rule, ids, length))
        return miss and miss * rule.get("weight", math.inf)

    def _misses(self, rule, ids, length):
        items = [self.items[i] for i in ids]
        if "enemies" in rule:
            labels = Counter(label for item in items for label in set(item["foes"].split("|")) if label)
            return [n - 1 for n in labels.values()]
        if "enemy_ids" in rule:
            return [other in ids for item in items for other in item["rivals"].split(", ")]
        if "enemy_pairs" in rule:
            return [set(pair) <= ids for pair in rule["enemy_pairs"]]
        if rule.get("of") == "sets":
            return [len(self._sets_of(ids) & {"s", "t"}) == 1]
        if "friends" in rule or "together" in rule:
            group = rule.get("together") or [i for i in self.eligible if self.items[i]["pals"]]
            return [0 < len(ids.intersection(group)) < len(group)]
        if "include" in rule:
            return [i not in ids for i in rule["include"]]
        if "exclude" in rule:
            return [len(ids & self._excluded(rule))]
        if "past_forms" in rule:
            return [outside(len(ids.intersection(past)), 0, rule["max"]) for _, past in PAST.groupby("form")["item_id"]]
        return [self._miss(rule, self._in(rule, cell, ids), ids, limits, length) for cell, limits in self._cells(rule)]

    def _excluded(self, rule):
        listed = rule["exclude"]
        return set(listed) if isinstance(listed, list) else {i for i in self.items if FILTERS[listed](self.items[i])}

    def _cells(self, rule):
        if "bounds" not in rule:
            cells = {cell for i in self.eligible for cell in self._cells_of(rule, i)}
            return [(cell, [rule.get("min"), rule.get("max")]) for cell in sorted(cells)]
        if isinstance(rule["by"], str):
            return [((value,), ends(limit)) for value, limit in rule["bounds"].items()]
        return [((a, b), ends(limit)) for a, inner in rule["bounds"].items() for b, limit in inner.items()]

    def _cells_of(self, rule, i):
        by = [rule["by"]] if isinstance(rule.get("by"), str) else rule.get("by", [])
        return list(product(*(filter(None, self.items[i][column].split("|")) for column in by)))

    def _in(self, rule, cell, ids):
        if (key := (rule.get("where"), str(rule.get("by")), cell)) not in self._members:
            selected = (i for i, item in self.items.items() if FILTERS[rule.get("where")](item))
            self._members[key] = {i for i in selected if cell in self._cells_of(rule, i)}
        return self._members[key].intersection(ids)

    def _total(self, rule, ids):
        if "count" in rule:
            points = sum(len(models.probabilities(self.items[i], 0)) - 1 for i in ids if rule["count"] == "points")
            return {"items": len(ids), "sets": len(self._sets_of(ids)), "points": points}[rule["count"]]
        for key, curve in (("information",) * 2, ("sem", "information"), ("expected_score", "expected")):
            if key in rule:
                return self._sum(curve, ids, rule[key])
        words = sum(STIMULUS[name]["words"] for name in self._sets_of(ids)) if "words" in rule.get("sum", ()) else 0
        return sum(self.items[i]["time"] for i in ids) + words

    def _sum(self, curve, ids, theta):
        return sum(self.curve(curve, i, theta) for i in ids)

    def _miss(self, rule, chosen, ids, limits, length):
        if "sem" in rule:
            return outside(self._total(rule, chosen), limits[1] ** -2, None)
        if "mean" in rule:
            limits = [None if end is None else end * len(chosen) for end in limits]
        if any(isinstance(end, str) for end in limits):
            base = {i for i in ids if FILTERS[rule.get("of")](self.items[i])}
            chosen, whole = chosen & base, self._total(rule, base)
            limits = [end and int(end[:-1]) * whole / 100 for end in limits]
            if rule["count"] == "items" and isinstance(length, int) and "of" not in rule:
                limits = [math.ceil(limits[0]), math.floor(limits[1])]
        return outside(self._total(rule, chosen), *limits)

    # The forms together

    def _reuse_is_kept(self, forms):
        reuse, uses = self.spec["reuse"], Counter(i for form in forms for i in form.operational)
        excused = [self._excluded(rule) for rule in self.spec["rules"] if "exclude" in rule and "weight" not in rule]
        gone = (
            self._sets_of(self.eligible.intersection(set().union(*excused))) if self.sets.get("items") == "all" else ()
        )
        due = {i for i in self.eligible if self.items[i]["set"] not in gone}.difference(
            *excused, *(form.anchors for form in forms)
        )
        pretested = Counter(i for form in forms for i in form.pretest)
        of_sets = Counter(name for form in forms for name in self._sets_of(form.operational))
        shared = [len(a.operational & b.operational) for a, b in combinations(forms, 2)]
        return (
            max(uses.values(), default=0) <= reuse["max_uses"]
            and all(uses[i] >= reuse.get("min_uses", 0) for i in due)
            and max(pretested.values(), default=0) <= self.spec.get("pretest", {}).get("max_uses", 1)
            and max(of_sets.values(), default=0) <= self.sets.get("max_uses", math.inf)
            and max(shared, default=0) <= reuse.get("max_overlap", math.inf)
        )

    def _anchor_cost(self, forms):
        if not self.anchors:
            return 0
        count, length = self.anchors.get("count", 1), self.spec["length"]
        linked = [frozenset.intersection(*(forms[f].anchors for f in link)) for link in self.links]
        lists = [*linked, frozenset().union(*(form.operational for form in forms))]
        claims = Counter(name for ids in lists for name in [*ids, *self._sets_of(ids)])
        own = [sum(count for link in self.links if f in link) for f in range(len(forms))]
        if (
            max(claims.values()) > 1
            or {len(ids) for ids in linked} != {count}
            or own != [len(f.anchors) for f in forms]
        ):
            return math.inf
        allowed = self.anchors.get("items") or [
            i for i in self.items if FILTERS[self.anchors.get("where")](self.items[i])
        ]
        cost = 0 if all(ids <= set(allowed) for ids in linked) else math.inf
        rules = list(self.anchors.get("rules", ()))
        rules += [rule for rule in self.spec["rules"] if {"friends", "together"} & set(rule) and "weight" not in rule]
        if "count" in self.anchors and isinstance(length, int):
            for rule in self.spec["rules"]:
                for cell, (low, high) in (
                    self._cells(rule) if "count" in rule and "by" in rule and "spread" not in rule else ()
                ):
                    ends = math.floor((low or 0) * count / length), math.ceil(high * count / length)
                    miss = sum(outside(len(self._in(rule, cell, ids)), *ends) for ids in linked)
                    cost += miss and miss * rule.get("weight", math.inf)
            within = self.anchors.get("difficulty", 0.5 / count)
            middle = (min(self.spec["cut"].values()) + max(self.spec["cut"].values())) / 2
            for theta in (middle - 1, middle, middle + 1) if within != "free" else ():
                means = [
                    self._sum("expected", ids, theta) / len(ids) for ids in linked + [form.scored for form in forms]
                ]
                cost += math.inf if max(means) - min(means) > within + EPS else 0
        return cost + sum(self._cost(rule, ids, count) for rule in rules for ids in linked)

    def _cost_across(self, forms):
        cost, windows = 0, []
        for rule in self.spec["rules"]:
            if "somewhere" in rule:
                cost += self._cost(rule, frozenset().union(*(form.all for form in forms)), None)
            for cell, _ in self._cells(rule) if {"within", "spread"} & set(rule) else ():
                totals = [self._total(rule, self._in(rule, cell, self._part(rule, form))) for form in forms]
                windows.append((totals, rule.get("within", 1)))
        for key, curve in (("expected_score", "expected"), ("information", "information")):
            window = self.spec["parallel"].get(key, {})
            windows += [
                ([self._sum(curve, form.scored, at) for form in forms], window["within"]) for at in window.get("at", ())
            ]
        for name in {name for plan in self.plans for name in plan["cut"]} if "raw_cut" in self.spec["parallel"] else ():
            cuts = [
                (form, plan["cut"][name]) for form, plan in zip(forms, self.plans, strict=True) if name in plan["cut"]
            ]
            windows.append(([math.ceil(self._sum("expected", form.scored, cut)) for form, cut in cuts], 0))
        return cost if all(max(totals) - min(totals) <= within + EPS for totals, within in windows) else math.inf

    def _merit(self, forms):
        objective, scored = self.objective, [form.scored for form in forms]
        if isinstance(objective, str):
            return max(map(len, scored)) if objective == "shortest" else 0
        if "maximin" in objective:
            lengths = [ends(plan["length"])[1] for plan in self.plans]
            return min(
                self._discounted(ids, theta) / target / plan.get("relative", length / min(lengths))
                for ids, plan, length in zip(scored, self.plans, lengths, strict=True)
                for theta, target in (objective["maximin"] or dict.fromkeys(plan["cut"].values(), 1)).items()
            )
        if thetas := objective.get("information"):
            weights = thetas if isinstance(thetas, dict) else dict.fromkeys(thetas, 1)
            totals = {theta: [self._sum("information", ids, theta) for ids in scored] for theta in weights}
            spread = max(objective.get("floor", 0), *(max(each) - min(each) for each in totals.values()))
            return sum(weights[at] * sum(totals[at]) for at in weights) - objective.get("spread_weight", 0) * spread
        targets = [("information", *each) for each in objective.get("target_information", {}).items()]
        targets += [("expected", *each) for each in objective.get("target_expected_score", {}).items()]
        for curve, theta in product(("information", "expected"), objective.get("at", ())):
            targets.append((curve, theta, self._sum(curve, REFERENCE["item_id"], theta)))
        misses = [self._sum(curve, ids, theta) - target for curve, theta, target in targets for ids in scored]
        misses += [
            self._total({}, form.all) - target for target in objective.get("target_sum", {}).values() for form in forms
        ]
        return max(objective.get("floor", 0), *map(abs, misses))

    def _discounted(self, ids, theta):
        if "discount" not in self.objective:
            return self._sum("information", ids, theta)
        # The items are Rasch, whose information p(1 - p) has the slope p(1 - p)(2p - 1) in b.
        chances = [(self.curve("expected", i, theta), self.items[i]["b_se"]) for i in ids]
        return sum(p * (1 - p) * (1 - abs(2 * p - 1) * se) for p, se in chances)
