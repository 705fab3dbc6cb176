"""Blueprints as sheets, and TestDesign's files."""

import io
from itertools import combinations

import pandas as pd
import pytest
from xlsxwriter import Workbook

import ata
from tests.oracle import information
from tests.samples import SPEC

SHEET = """\
On,Name,Rule,What,Where,By,Value,Min,Max,Weight,Note
,Content,,,,,,,,,a heading
yes,,count,items,,domain,1.1,25%,50%,,
yes,,count,items,,domain,1.10,1,2,,
yes,,count,,,domain,NA,1,1,,
no,,count,items,key == 'A',,,4,,,switched off
yes,Time,sum,seconds,,,,,240.5,,
yes,,enemies,enemies,,,,,,,
"""
WITH_SHEET = SPEC[: SPEC.index("rules:")] + "blueprint: rules."


def saved(folder, kind, text=SHEET):
    frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    if kind == "xlsx":  # percentages as Excel keeps them
        frame.astype(object).replace({"25%": 0.25, "50%": 0.5, "240.5": 240.5}).to_excel(
            folder / "rules.xlsx", index=False, startrow=2
        )
    else:
        frame.replace({"240.5": "240,5"} if kind == "txt" else {}).to_csv(
            folder / f"rules.{kind}", index=False, sep=";" if kind == "txt" else ","
        )
    return WITH_SHEET + kind


@pytest.mark.parametrize("kind", ["csv", "txt", "xlsx"])
def test_a_sheet_says_what_the_yaml_says(project, tmp_path, kind):
    typed, sheet = ata.build(project()), ata.build(project(saved(tmp_path, kind)))
    assert sheet.summary.objective == pytest.approx(typed.summary.objective)
    assert sheet.audit.query("form == '1'")[["min", "max"]].fillna(0).to_numpy().tolist()[1:5] == [
        [1, 2],
        [1, 2],
        [1, 1],
        [0, 240.5],
    ]
    assert f"rules.{kind}" in sheet.summary.inputs


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Max,", "Mx,", "unknown column 'Mx'; did you mean 'max'"),
        ("yes,Time", ",Time", "row 7: on is ''; write yes or no"),
        ("sum,seconds", "sum,second", "row 7: .*no column 'second'"),
        ("1.10,1,2", "1.10,3,2", "row 4: .*minimum of 3 above its maximum of 2"),
        ("25%,50%", "0.25,2", "row 3: one limit is a share and the other a count"),
    ],
)
def test_a_fault_is_named_by_its_row(project, tmp_path, old, new, message):
    with pytest.raises(ata.InputError, match=message):
        ata.build(project(saved(tmp_path, "csv", SHEET.replace(old, new))))


def test_a_cell_shown_as_100_percent_is_not_a_count_of_one(project, tmp_path):
    with Workbook(tmp_path / "rules.xlsx") as book:
        sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0%"})
        for row, cells in enumerate(
            [["rule", "where", "max"], ["count", "key != 'A'", None], ["count", "key == 'A'", 1]]
        ):
            sheet.write_row(row, 0, cells)
        sheet.write(1, 2, 1, percent)
    assert ata.build(project(WITH_SHEET + "xlsx")).audit["max"].tolist()[1:3] == [4, 1]


def test_a_clash_is_named_by_its_row(project, tmp_path):
    found = ata.build(project(saved(tmp_path, "csv", SHEET.replace("no,", "yes,")))).summary.diagnosis
    assert [term.place.rpartition("/")[2][-16:] for term in found.clash] == ["rules.csv, row 6"]


POOL = pd.DataFrame(
    [["2PL", 1.0 + k / 10, (k % 4) / 3, None] if k else ["GPC", 0.8, -0.5, 0.5] for k in range(9)],
    columns=["MODEL", "PAR1", "PAR2", "PAR3"],
).assign(ID=list("abcdefghi"))
ATTRIBUTES = pd.DataFrame(
    {
        "ID": list("ihgfedcba"),
        "STID": list("UUUTTTSSS"),
        "DOK": [1, 2, "NA", 3, 1, 2, "NA", 2, 3],
        "Words": range(10, 100, 10),
    }
)
STIMULI = pd.DataFrame({"STID": list("STU"), "DOK": [1, 2, 2], "LINES": [5, 9, 30]})


@pytest.mark.parametrize(
    ("row", "holds"),
    [
        (["Number", "Item", "DOK != 1", 4, 4], lambda form: form["DOK"].isin([2, 3]).all()),
        (["Number", "Item", "!(DOK >= 2 | is.na(DOK))", 0, 0], lambda form: (form["DOK"] == 1).sum() == 0),
        (["Number", "Item", "DOK %in% 2:3 & WORDS < 70", 0, 0], lambda form: not {"h", "f", "d"} & set(form["ID"])),
        (["Count", "Item", "DOK", 0, 1], lambda form: not form["DOK"][form["DOK"] != "NA"].duplicated().any()),
        (["Number", "Passage", "DOK == 1", 1, 1], lambda form: "S" in set(form["STID"])),
        (
            ["Sum", "Item", "WORDS[DOK == 2]", 100, 200],
            lambda form: 100 <= form.query("DOK == 2")["Words"].sum() <= 200,
        ),
        (["Average", "Item", "WORDS, DOK == 3", 30, 99], lambda form: form.query("DOK == 3")["Words"].sum() >= 120),
        (["Sum", "Stimulus", "LINES", 0, 20], lambda form: "U" not in set(form["STID"])),
        (["Include", "Item", 'ID == "c"', None, None], lambda form: "c" in set(form["ID"])),
        (["Include", "Stimulus", 'STID == "S"', None, None], lambda form: "S" in set(form["STID"])),
        (["Exclude", "Stimulus", "LINES > 10", None, None], lambda form: "U" not in set(form["STID"])),
        (
            ["Enemy", "Item", 'ID %in% c("i", "h", "e")', None, None],
            lambda form: form["ID"].isin(list("ihe")).sum() <= 1,
        ),
        (["AllOrNone", "Item", 'ID %in% c("i", "b")', None, None], lambda form: form["ID"].isin(list("ib")).sum() != 1),
        (["AllOrNone", "Stimulus", 'STID != "T"', None, None], lambda form: len(set(form["STID"]) - {"T"}) != 1),
    ],
)
def test_each_kind_of_testdesign_constraint(row, holds):
    rows = [
        ["Number", "Item", "", 4, 4],
        ["Number", "Item", "Per Stimulus", 2, 2],
        row,
        ["Order", "Item", "WORDS", None, None],
    ]
    constraints = pd.DataFrame(
        [*rows, ["Number", "Item", "DOK == 3", 9, 9]], columns=["TYPE", "WHAT", "CONDITION", "LB", "UB"]
    )
    files = {"attributes": ATTRIBUTES, "stimuli": STIMULI, "constraints": constraints.assign(ONOFF=[""] * 4 + ["OFF"])}
    spec = {
        "bank": {"attributes": "attributes"},
        "sets": {"column": "STID", "file": "stimuli"},
        "blueprint": "constraints",
    }
    result = ata.build(spec | {"objective": {"information": 0}}, ata.Options(gap=0), items=POOL, files=files)

    items = [
        {"model": "2pl", "a": a, "b": b} if pd.isna(c) else {"model": "gpcm", "a": a, "b1": b, "b2": c}
        for _, a, b, c, _ in POOL.to_numpy()
    ]
    worth = dict(zip(POOL["ID"], (information(item | {"a": item["a"] / 1.7}, 0) for item in items), strict=True))
    forms = [ATTRIBUTES.iloc[list(chosen)] for chosen in combinations(range(9), 4)]
    values = {holds(form): 0 for form in forms}
    for form in (form for form in forms if set(form["STID"].value_counts()) == {2}):
        values[holds(form)] = max(values[holds(form)], form["ID"].map(worth).sum())
    assert result.summary.objective == pytest.approx(values[True]) and values[True] < values[False]
    assert result.forms["Words"].astype(int).is_monotonic_increasing
