"""Winsteps control files, and the lists of numbers that they hold or name."""

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ata.files.formats.items import ONE, ZERO, lines, number, whole
from ata.files.formats.origin import Context
from ata.files.formats.scales import commented_scale
from ata.files.tables import read_text
from equating.errors import InputError

CONTROL = re.compile(r"(?im)^[ \t]*&END\b")
END_LABELS = re.compile(r"(?i)\s*END ?(LABELS|NAMES)")
_SETTING = re.compile(r"""(?<![\w@])([\w@]+)\s*=[ \t]*("[^"]*"|'[^']*'|[^\s;]*)|;.*""")


class Entry(NamedTuple):
    place: str
    line: int
    cells: list[str]
    comment: str


def entries(rows: list[tuple[int, str]], source: object) -> list[Entry]:
    """Rows such as `3 -1.27 ; q03`. A comma separates only where no space does, so 1,27 is never two numbers."""
    found: list[Entry] = []
    for line, row in rows:
        values, _, comment = row.partition(";")
        cells = re.sub(r",(?=\s|$)", " ", values.replace('"', "")).split()
        cells = cells[0].split(",") if len(cells) == 1 else cells
        if cells and (found or not re.fullmatch(r"[^\d]*", values)):  # the first may be a heading
            found.append(Entry(f"{source}, row {line}", line, cells, comment.strip()))
    return found


def read_entries(path: Path, context: Context) -> list[Entry]:
    context.companions.append(path)
    return entries(list(lines(read_text(path))), path)


@dataclass(frozen=True)
class Control:
    path: Path
    settings: dict[str, str]
    lists: dict[str, list[tuple[int, str]]]  # given between lines of *
    labels: list[str]
    scale_id: str  # of its anchors, if we wrote it

    @classmethod
    def parse(cls, text: str, path: Path) -> "Control":
        if not any(CONTROL.match(row) for _, row in lines(text)):
            raise InputError(f"{path} has no line &END, so it is not a Winsteps control file")
        control, rest = cls(path, {}, {}, [], commented_scale(text)), lines(text)
        listing: list[tuple[int, str]] | None = None
        for line, row in rest:
            if listing is not None and not row.lstrip().startswith("*"):
                listing.append((line, row))
                continue
            if CONTROL.match(row):
                break
            listing = None
            for key, value in _SETTING.findall(row):
                control.settings[key.upper()] = value.strip("\"'")
                if value == "*":
                    listing = control.lists[key.upper()] = []
        else:
            raise InputError(f"{path}: a list that begins with =* has no closing line *")
        labels = [row for _, row in rest]
        # Without their closing line, the rows that follow may be responses.
        end = next((k for k, row in enumerate(labels) if END_LABELS.match(row)), 0)
        control.labels.extend(filter(None, (label.partition(";")[0].strip() for label in labels[:end])))
        if control.get("SPFILE"):
            raise InputError(f"{path} takes further settings from its SPFILE; copy them into it")
        if control.labels and control.get("NI") and control.number("NI", ZERO) != len(control.labels):
            raise InputError(f"{path} has NI={control.get('NI')} but {len(control.labels)} item labels")
        return control

    def _key(self, *names: str) -> str:
        """Winsteps takes the first letters of a name for all of it."""
        keys = [key for key in self.settings if key in names or (key[2:] and any(n.startswith(key) for n in names))]
        return keys[-1] if keys else ""

    def get(self, *names: str) -> str:
        return self.settings.get(self._key(*names), "") if self._key(*names) else ""

    def number(self, name: str, default: Decimal, *other_names: str) -> Decimal:
        value = self.get(name, *other_names)
        return number(value, f"{self.path}, {name}") if value else default

    def listed(self, name: str, context: Context) -> list[Entry]:
        """The rows given in place, or in the file named, which is looked for beside this one."""
        if (value := self.get(name)) == "*":
            return entries(self.lists.get(self._key(name), []), self.path)
        return read_entries(self.path.parent / PureWindowsPath(value).name, context) if value else []

    def weights(self, context: Context) -> dict[int, Decimal]:
        weights: dict[int, Decimal] = {}
        for row in self.listed("IWEIGHT", context):
            first, _, last = row.cells[0].partition("-")
            span = range(whole(first, row.place), whole(last or first, row.place) + 1)
            if len(span) > max(len(self.labels), 10_000) or not row.cells[1:]:
                raise InputError(f"{row.place}: IWEIGHT needs an item or a range of items, and a weight")
            weights |= dict.fromkeys(span, number(row.cells[1], row.place))
        return weights

    @property
    def unit(self) -> tuple[Decimal, Decimal]:
        """USCALE and UMEAN."""
        uscale = self.number("USCALE", ONE)
        if uscale <= 0 or self.number("UASCALE", ZERO) not in (ZERO, uscale):
            raise InputError(f"{self.path}: USCALE must be above 0, and UASCALE 0 or the same")
        return uscale, self.number("UMEAN", ZERO, "UIMEAN", "UPMEAN")

    @property
    def _rescored(self) -> bool:
        return bool(self.get("NEWSCORE", "IREFER", "KEYSCR", "KEY2", "IVALUEA"))

    @property
    def dichotomous(self) -> bool:
        """Scored 0 and 1, with nothing that could rescore an item."""
        return not self._rescored and (bool(self.get("KEY1")) or set(self.get("CODES") or "01") <= set("01 "))

    @property
    def scores_above_one(self) -> bool:
        """A code above 1 counts as its own score."""
        return not (self._rescored or self.get("KEY1", "KEYFROM")) and bool(set(self.get("CODES")) & set("23456789"))
