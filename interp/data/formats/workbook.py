"""Excel workbooks."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import openpyxl

from interp.core.errors import InterpError, first_line, unknown_name
from interp.data.formats import table
from interp.data.formats.record import MAX_RECORD_BYTES, Expected, Record, check_unpacked, too_large

_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, IndexError, SyntaxError, OSError)


def records(stream: IO[bytes], name: str, expected: Expected) -> Iterator[Record]:
    try:
        packed = _checked_size(stream, name)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        yield from table.records(_rows(_sheet(workbook, name, expected, packed), name, packed), expected, pad=True)
    except _DAMAGE as error:
        raise InterpError(
            f"{name} is not a readable xlsx workbook ({first_line(error)}). Unpack it if it is a zip archive, "
            "or save it again as xlsx or CSV."
        ) from error


def _checked_size(stream: IO[bytes], name: str) -> int:
    """Refuse a huge row or string before the XML parser holds it in memory. Returns the file's packed size."""
    with zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
        packed = sum(one.compress_size for one in members)
        check_unpacked(sum(one.file_size for one in members), packed, name)
        for member in members:
            if member.file_size > MAX_RECORD_BYTES and member.filename.endswith(".xml"):
                with archive.open(member) as xml:
                    unbroken = 0
                    while chunk := xml.read(2**20):
                        unbroken = 0 if b"row>" in chunk or b"si>" in chunk else unbroken + len(chunk)
                        if unbroken >= MAX_RECORD_BYTES:
                            raise too_large(f"{name}, {member.filename}")
    return packed


def _sheet(workbook: Any, name: str, expected: Expected, packed: int) -> Any:
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    if expected.sheet is not None:
        if expected.sheet not in sheets:
            raise unknown_name("--sheet", expected.sheet, sheets)
        return sheets[expected.sheet]
    tops = {title: islice(_rows(sheet, name, packed), table.ROWS_SEARCHED) for title, sheet in sheets.items()}
    with_data = [title for title, top in tops.items() if any(table.known_names(row, expected) > 1 for _, row in top)]
    if len(with_data) > 1:
        raise InterpError(f"{name} has data on several sheets: {', '.join(with_data)}. Choose one with --sheet.")
    return sheets[with_data[0]] if with_data else workbook.worksheets[0]


def _rows(sheet: Any, name: str, packed: int) -> Iterator[table.Row]:
    """A workbook stores a text once, however many cells show it. So the size is also counted as the rows come."""
    sheet.reset_dimensions()  # some writers record a size that would hide rows
    unpacked = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        where = f"{name}, sheet {sheet.title}, row {number}"
        size = sum(len(cell.value) for cell in cells if isinstance(cell.value, str))
        if size > MAX_RECORD_BYTES:
            raise too_large(where)
        unpacked += size
        check_unpacked(unpacked, packed, name)
        yield where, [_shown(cell) for cell in cells]


def _shown(cell: Any) -> Any:
    if cell.data_type == "e":
        return ValueError(f"the spreadsheet error {cell.value}")
    if isinstance(cell.value, str):
        return cell.value.strip()
    if cell.data_type == "n" and cell.value is not None:
        return _number_as_shown(cell.value, cell.number_format or "")
    return cell.value


def _number_as_shown(value: float, number_format: str) -> Any:
    """Typing `50%` or `1,000` stores 0.5 or 1000 and a format; the passages spell it as it was typed."""
    if "%" in number_format:
        return f"{value * 100:.12g}%"
    if "#,##0" in number_format and value == int(value):
        return f"{int(value):,}"
    return value
