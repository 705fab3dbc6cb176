import numpy as np
import pandas as pd
import pytest

from constraints.bank import Table, select
from equating import InputError

TABLE = Table.from_frame(
    pd.DataFrame(
        {
            "code": ["007", "7", "1.1", "1.10"],
            "class": ["NA", "a b", "", "it's"],
            "p value": ["0.5", "", "-1e1", "3"],
            "index": ["1.0", "0.0", "1", "0"],
        }
    )
)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("code == 007", [0]),
        ("code = '7'", [1]),
        ("code in [1.10, '007']", [0, 3]),
        ("code not in (1.1)", [0, 1, 3]),
        ("index == 1", [0, 2]),
        ("class == 'NA' OR class == \"it's\"", [0, 3]),
        ("class != 'NA'", [1, 2, 3]),
        ("class is blank", [2]),
        ("class is not blank and not index == 1", [1, 3]),
        ("`p value` >= 0.5", [0, 3]),
        ("P_Value < 0 or index == 0 and code == 7", [1, 2]),
        ("(p_value < 0 or index == 0) and code == 7", [1]),
        ("index == 5", []),
    ],
)
def test_filters_select(where, rows):
    assert np.flatnonzero(select(TABLE, where)).tolist() == rows


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("clas == 'NA'", "did you mean 'class'"),
        ("class == 'ab'", "did you mean 'a b'"),
        ("code == 07", "no item has code '07'"),
        ("class > 1", "row 2: class is 'a b', which is not a number"),
        ("class == NA", "quote text"),
        ("len(code) > 1", "cannot be read at character 4"),
        ("", "cannot be read"),
        ("not " * 80 + "index == 1", "deeper than"),
    ],
)
def test_bad_filters_name_their_cause(where, cause):
    with pytest.raises(InputError, match=cause):
        select(TABLE, where)
