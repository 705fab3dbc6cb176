"""A workbook's sheets as text, as a person sees them."""

import io
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook

from constraints.bank.table import cell_text
from equating.errors import InputError

MAX_UNPACKED = 2_000_000_000


def read_sheets(content: bytes, source: str) -> dict[str, list[list[str]]]:
    try:
        book = CalamineWorkbook.from_filelike(_with_errors_as_text(io.BytesIO(content), source))
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names}
        grids = {
            name: [[cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
            for name, sheet in sheets.items()
        }
    except (CalamineError, BadZipFile) as error:
        raise InputError(f"{source} is not a workbook that can be read ({error}); save it again as .xlsx") from None
    # A cell merged down over several items, as a passage's name often is, belongs to each of them.
    for name, sheet in sheets.items():
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in grids[name][top + 1 : bottom + 1]:
                row[left : left + 1] = grids[name][top][left : left + 1]
    return grids


def _with_errors_as_text(file: io.BytesIO, source: str) -> io.BytesIO:
    """Calamine reads #REF! as blank, and a blank step is no step. As text, it is refused where it matters."""
    if not is_zipfile(file):
        return io.BytesIO(file.getvalue())
    out = io.BytesIO()
    with ZipFile(file) as packed, ZipFile(out, "w") as mended:
        if sum(part.file_size for part in packed.infolist()) > MAX_UNPACKED:
            raise InputError(f"{source} unpacks to more than {MAX_UNPACKED // 10**9} GB")
        for name in packed.namelist():
            content = packed.read(name)
            mended.writestr(name, content.replace(b' t="e"', b' t="str"') if "worksheets/" in name else content)
    return io.BytesIO(out.getvalue())
