import numpy as np
import pandas as pd
import pytest

import ata

BANK = pd.DataFrame({"item_id": range(400), "b": np.linspace(-2, 2, 400), "area": list("xyzz") * 100})


def build(length, **bounds):
    rules = [{"count": "items", "by": "area", "bounds": bounds}]
    return ata.build({"bank": {"model": "rasch"}, "length": length, "cut": 0, "rules": rules}, items=BANK)


def test_percentages_become_counts_in_exact_arithmetic():
    result = build(100, x="7%", y=["28.5%", "57%"], z=[0, "58%"])  # in floating point, 0.07 * 100 is above 7
    assert result.audit[["detail", "min", "max"]][1:].to_numpy().tolist() == [
        ["area = x (exactly 7%)", 7, 7],
        ["area = y (28.5% to 57%)", 29, 57],
        ["area = z (0% to 58%)", 0, 58],
    ]
    assert (result.forms["area"] == "x").sum() == 7


@pytest.mark.parametrize(
    ("bounds", "cause"), [({"x": "7%"}, "no whole number of 150 items"), ({"x": ["7%", 20]}, "all one way")]
)
def test_unusable_percentages_are_refused(bounds, cause):
    with pytest.raises(ata.InputError, match=cause):
        build(150, **bounds)
