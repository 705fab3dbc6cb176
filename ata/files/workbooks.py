"""A workbook's sheets as text, as a person sees them."""

import io
import re
import zlib
from functools import reduce
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook, CellError

from constraints.bank.table import cell_text
from equating.errors import InputError

MAX_UNPACKED = 2_000_000_000
MAX_CELLS = 100_000_000  # of a sheet
_DAMAGE = (CalamineError, BadZipFile, zlib.error, EOFError, RuntimeError, OSError, UnicodeError)


def read_sheets(content: bytes, source: str) -> dict[str, list[list[str]]]:
    try:
        merges = _check_parts(content, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names}
        grids = {
            name: [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
            for name, sheet in sheets.items()
        }
    except BaseException as error:
        # On some damage calamine panics, with an exception that cannot be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{source} is not a workbook that can be read ({error}); save it again as .xlsx") from None
    # A cell merged down over several items, as a passage's name often is, belongs to each of them.
    for name, sheet in sheets.items() if merges else ():
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in grids[name][top + 1 : bottom + 1]:
                row[left : left + 1] = grids[name][top][left : left + 1]
    return grids


def _text(cell: object) -> str:
    """A blank step is no step, so #REF! must stay text, which is refused where it matters."""
    return cell.value if isinstance(cell, CellError) else cell_text(cell)


def _check_parts(content: bytes, source: str) -> bool:
    """Refuse what would exhaust memory or be misread. Returns whether the library can tell merged cells."""
    if not is_zipfile(io.BytesIO(content)):
        return True
    with ZipFile(io.BytesIO(content)) as packed:
        if sum(part.file_size for part in packed.infolist()) > MAX_UNPACKED:
            raise InputError(f"{source} unpacks to more than {MAX_UNPACKED // 10**9} GB")
        for name in packed.namelist():
            xml = packed.read(name)  # which tests its checksum
            if name == "content.xml" and re.search(rb'number-rows-spanned="(?!1")', xml):
                raise InputError(f"{source} has cells merged over several rows; split them, or save it as .xlsx")
            if "worksheets/" in name and _extent(xml) > MAX_CELLS:
                raise InputError(
                    f"{source} has a sheet of over {MAX_CELLS:,} cells; is a stray cell far from the rest?"
                )
        return "content.xml" not in packed.namelist()


def _extent(xml: bytes) -> int:
    """The cells up to the last row and column that hold anything."""
    rows = re.findall(rb'<row r="(\d{1,9})"[^>/]*>', xml)
    columns = set(re.findall(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>', xml))
    width = max((reduce(lambda k, letter: 26 * k + letter - ord("A") + 1, name, 0) for name in columns), default=0)
    return width * max(map(int, rows), default=0)
