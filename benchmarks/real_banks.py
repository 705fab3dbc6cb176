"""The maximin problems on real banks, beside the best values known from eatATA and HiGHS.

Usage: python -m benchmarks.real_banks FOLDER, where FOLDER holds the banks (other people's data, not shipped here).
"""

import json
import sys
from pathlib import Path

import pandas as pd

import ata


def problems(folder: Path) -> dict[str, tuple[pd.DataFrame, dict, float]]:
    """Each problem's bank, spec and best known objective."""

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / name).rename(columns={"item": "item_id"})

    def logit(tau):
        return (tau - 54.93915) / 4.064264

    at_least = {str(k + 1): [n, None] for k, n in enumerate([9, 9, 7, 9, 9, 11])}
    domains = dict.fromkeys(["cg", "fm", "gm", "lg", "se"], 6)
    stated = {
        "diao": (
            read("diao/items_diao.csv"),
            {"bank": {"model": "3pl", "D": 1.7}, "forms": 2, "length": 55, "cut": 0},
            {"count": "items", "by": "Category", "bounds": at_least},
        ),
        "gsed": (
            read("gsed/gsed2406.csv").assign(b=lambda bank: logit(bank["tau"])),
            {
                "bank": {"model": "rasch", "where": "b is not blank"},
                "forms": 4,
                "length": 30,
                "cut": logit(50),
            },
            {"count": "items", "by": "domain", "bounds": domains},
        ),
        "credential": (
            read("credential/items.csv"),
            {"bank": {"model": "rasch"}, "forms": 3, "length": 40, "cut": 0.5},
            {"sum": "seconds", "max": 2400},
        ),
        "tcals": (
            read("tcals/tcals.csv").assign(item_id=lambda bank: bank.index + 1),
            {"bank": {"model": "3pl", "D": 1}, "forms": 3, "length": 20, "cut": -1},
            {"count": "items", "by": "Group", "min": 4, "max": 4},
        ),
    }

    def best(name: str) -> float:
        known = json.loads((folder / name / "expected.json").read_text())["maximin"]
        return max(known[source]["objective"] for source in ("peer", "highs"))

    return {name: (bank, spec | {"rules": [rule]}, best(name)) for name, (bank, spec, rule) in stated.items()}


def main(folder: Path) -> None:
    print(
        "| Bank | Best known | Default | Seconds | `--gap 0`, 10 s | Status | Seconds to match |\n" + "|---" * 7 + "|"
    )
    for k, (name, (bank, spec, best)) in enumerate(problems(folder).items()):
        if k == 0:
            ata.build(spec, items=bank)  # loads the compiled search
        default, full, match = (
            ata.build(spec, ata.Options(**options), items=bank).summary
            for options in (
                {},
                {"gap": 0, "time_limit": 10},
                {"gap": 0, "time_limit": 10, "stop_at": best - 1e-6},
            )
        )
        matched = f"{match.seconds:.2f}" if match.objective >= best - 1e-6 else "not matched"
        print(
            f"| {name} | {best:.6f} | {default.objective:.6f} | {default.seconds:.2f} | {full.objective:.6f} "
            f"| {full.status} | {matched} |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
