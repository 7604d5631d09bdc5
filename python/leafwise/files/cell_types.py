"""What columns of text hold: numbers in either decimal convention, booleans, dates or words.

Each batch of a column is examined, the evidence is merged, and only then is a form decided.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from leafwise.errors import warn

_MISSING = ["", "?", "\\N", "<NA>", "#N/A", "#NA", "NA", "N/A", "n/a", "N.A.", "n.a.", "NaT"]
_MISSING += ["NaN", "nan", "NAN", "NULL", "Null", "null"]
# Among words, these may be words.
_MISSING_NUMBER = [*_MISSING, "None", "none", "na", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"]
_FALSE_AND_TRUE = pa.array(["false", "true"])
_SPACE = " \xa0\u202f'\u2019"


def _number_pattern(mark: str, separator: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(({separator}\d{{3}})+|([{_SPACE}]\d{{3}})+)"
    return rf"^[-+]?(((\d+|{grouped})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))$"


# By decimal mark.
_NUMBER = {".": _number_pattern(r"\.", ","), ",": _number_pattern(",", r"\.")}
# What a person would call a number or a date, though it cannot be read as it is.
_AFFIX = r"( ?[$€£¥%] ?)?"
_NUMBER_LIKE = rf"^\(?[-+]?{_AFFIX}[-+]?[.,]?\d[\d.,{_SPACE}]*([eE][-+]?\d+)?{_AFFIX}[-)]?$"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_LIKE = (
    rf"^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|{_MONTH})[-/.]\d\d(\d\d)?"
    rf"|\d\d? {_MONTH} \d{{4}}|{_MONTH} \d\d?,? \d{{4}})([ T,].*)?$"
)
_TIMESTAMPS = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
# So many cells are tried first, where most columns give an answer at once.
_FEW_CELLS = 16


class Wanted(Enum):
    """What a column may turn out to hold."""

    NUMBERS = auto()  # Booleans and dates too.
    TEXT = auto()
    EITHER = auto()  # But not numbers with words among them.
    CATEGORIES = auto()  # Numbers if it can be, and any text if not.


@dataclass(frozen=True)
class Form:
    """How a column's cells are read. `detail` is a decimal mark, an Arrow type or a format."""

    kind: Literal["text", "plain", "marked", "boolean", "timestamp", "date"]
    detail: Any = None


_TEXT, _PLAIN, _BOOLEAN = Form("text"), Form("plain"), Form("boolean")
_POINT, _COMMA = Form("marked", "."), Form("marked", ",")


@dataclass(frozen=True)
class Evidence:
    """What some cells of a column show."""

    count: int  # Of those that are not missing.
    forms: tuple[Form, ...]  # That fit them all, the likeliest first.
    number_like: int = 0
    date_like: int = 0
    marked: str | None = None  # A number with a point or a comma.
    dates_differ: bool = False  # By which of the forms is taken.
    fitting_marks: tuple[int, int] = (0, 0)  # The cells that fit a decimal point, and a comma.

    def merged(self, later: Evidence) -> Evidence:
        """What these cells and some others show together."""
        if not (self.count and later.count):
            return self if self.count else later
        point, comma = map(sum, zip(self.fitting_marks, later.fitting_marks, strict=True))
        return Evidence(
            self.count + later.count,
            tuple(form for form in self.forms if form in later.forms),
            self.number_like + later.number_like,
            self.date_like + later.date_like,
            self.marked or later.marked,
            self.dates_differ or later.dates_differ,
            (point, comma),
        )


class BadColumnError(Exception):
    """No form fits a column. The cell to blame is the first that one of `tests` finds, in turn."""

    def __init__(self, column: int, problem: str, *tests: Callable[[Any], Any]) -> None:
        super().__init__(problem)
        self.column, self.tests = column, tests


def examine(cells: Any, wanted: Wanted) -> tuple[Evidence, Any]:
    """The evidence of some cells, and their values if they are plain numbers."""
    if wanted is Wanted.TEXT:
        return Evidence(0, ()), None
    if (numbers := _plain_numbers(cells)) is not None:
        count = len(numbers) - pc.sum(numbers.is_null(nan_is_null=True)).as_py()
        marked, fits_comma = _point_among_plain(cells)
        forms = (_PLAIN, _POINT, _COMMA) if fits_comma else (_PLAIN, _POINT)
        return Evidence(count, forms, count, 0, marked, False, (count, count * fits_comma)), numbers
    if wanted is Wanted.CATEGORIES:
        return Evidence(len(cells), ()), None

    counts = pc.value_counts(_cleaned(cells).drop_null())
    values = _with_plain_minus(counts.field("values"))

    def rows_like(pattern: str) -> int:
        matching = counts.field("counts").filter(pc.match_substring_regex(values, pattern))
        return int(pc.sum(matching, min_count=0).as_py())

    count, date_like = pc.sum(counts.field("counts")).as_py(), rows_like(_DATE_LIKE)
    point, comma = map(rows_like, _NUMBER.values())
    is_boolean = pc.all(pc.is_in(pc.ascii_lower(values), _FALSE_AND_TRUE)).as_py()
    fits = {_POINT: point == count, _COMMA: comma == count, _BOOLEAN: is_boolean}
    dates, differ = _date_forms(values) if date_like else ([], False)
    fitting = (*filter(fits.get, fits), *dates)
    marked = _first_like(values, "[.,]") if count in (point, comma) else None
    number_like = rows_like(_NUMBER_LIKE)
    return Evidence(count, fitting, number_like, date_like, marked, differ, (point, comma)), None


def decide(
    evidence: Mapping[int, Evidence], wanted: Mapping[int, Wanted], delimiter: str
) -> dict[int, Form]:
    """The form of each column, from the evidence of all its cells."""
    forms = {at: _form_of(at, seen, wanted[at]) for at, seen in evidence.items()}
    is_unusual = any(form.kind == "marked" for form in forms.values())
    if not (is_unusual or delimiter == ";"):
        return forms

    # 1,234 and 1.234 are read by the mark that the file's other numbers show.
    marks = {
        at: [form for form in evidence[at].forms if form.kind == "marked"]
        for at in forms
        if evidence[at].marked and forms[at] != _TEXT
    }
    shown = {fitting[0] for fitting in marks.values() if len(fitting) == 1}
    for at in (at for at, fitting in marks.items() if len(fitting) > 1):
        problem = "whose mark may be a decimal one or separate thousands"
        if len(shown) == 1:
            (forms[at],) = shown
        elif is_unusual:
            raise BadColumnError(at, f"{problem}. Write numbers as 1234.5", partial(_like, "[.,]"))
        else:
            warn(f"The file has {evidence[at].marked!r}, {problem}. It is read as a decimal point")
            break
    return forms


def convert(cells: Any, form: Form) -> Any:
    """The cells as a typed Arrow column."""
    if form == _TEXT:
        return _cleaned(cells, _MISSING)
    if form == _PLAIN and (numbers := _plain_numbers(cells)) is not None:
        return numbers
    cells = _with_plain_minus(_cleaned(cells))
    if form == _BOOLEAN:
        return pc.index_in(pc.ascii_lower(cells), _FALSE_AND_TRUE)
    if form.kind == "timestamp":
        return _dashed(cells).cast(form.detail)
    if form.kind == "date":
        return pc.strptime(_dashed(cells), form.detail, "s")
    separator = "." if form == _COMMA else ","
    digits = pc.replace_substring_regex(cells, rf"^\+|[{_SPACE}{separator}]", "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64())


def _form_of(at: int, seen: Evidence, wanted: Wanted) -> Form:
    if wanted is Wanted.TEXT or (wanted is Wanted.CATEGORIES and _PLAIN not in seen.forms):
        return _TEXT
    if seen.forms and seen.forms[0].kind not in ("timestamp", "date"):
        return seen.forms[0]
    if 2 * seen.date_like >= seen.count:
        if seen.forms and (len(seen.forms) == 1 or not seen.dates_differ):
            return seen.forms[0]
        pattern, problem = _DATE_LIKE, "not a date that reads only one way, like 2024-12-31"
    elif wanted is Wanted.NUMBERS or 2 * seen.number_like >= seen.count:
        point, comma = seen.fitting_marks
        pattern, problem = _NUMBER["." if point >= comma else ","], "not a plain number"
    else:
        return _TEXT
    advice = ", or list the column as categorical" if wanted is Wanted.EITHER else ""
    raise BadColumnError(
        at,
        f"which is {problem}. Correct it{advice}",
        lambda cells: pc.invert(_like(pattern, cells)),
        partial(_like, ""),
    )


def _cleaned(cells: Any, missing: list[str] = _MISSING_NUMBER) -> Any:
    """The cells without spaces around them, and null where they spell a missing value."""
    cells = pc.utf8_trim_whitespace(cells)
    is_missing = pc.is_in(cells, pa.array(missing))
    return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells


def _plain_numbers(cells: Any) -> Any:
    numbers = _try_cast(cells, pa.float64())
    if numbers is None and _try_cast(_cleaned(cells[:_FEW_CELLS]), pa.float64()) is not None:
        return _try_cast(_cleaned(cells), pa.float64())
    return numbers


def _point_among_plain(cells: Any) -> tuple[str | None, bool]:
    """A number that has a point, and whether all such points could separate thousands."""
    for cell in filter(None, cells[:_FEW_CELLS].to_pylist()):
        if re.search(r"\.\d", cell) and not re.match(_NUMBER[","], cell.strip()):
            return cell, False
    if not has_any_byte(cells, b"."):
        return None, True
    cells = _cleaned(cells)
    marked = _first_like(cells, r"\.")
    return marked, marked is None or _all_match(cells, _NUMBER[","])


def has_any_byte(cells: Any, wanted: bytes) -> bool:
    """A quick look at the text of a chunked column. It may see cells that were sliced off."""
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks)
    return any(byte in text for text in texts for byte in wanted)


def _dashed(cells: Any) -> Any:
    return pc.replace_substring_regex(cells, r"^(\w+)[/. ](\w+),?[/. ](\d+)", r"\1-\2-\3")


def _date_forms(cells: Any) -> tuple[list[Form], bool]:
    """The forms of dates that fit every cell, and whether they disagree."""
    dashed = _dashed(cells)
    forms = [Form("timestamp", kind) for kind in _TIMESTAMPS if _try_cast(dashed, kind) is not None]
    if not _all_match(dashed, r"^(\w+-\w+-\d{4}|\d{4}-\w+-\w+)( |$)"):  # A century is no guess.
        return forms, False
    is_year_first = _all_match(dashed, r"^\d{4}")
    readings = []
    for day in ["%Y-%m-%d"] if is_year_first else ["%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y"]:
        for time in ("", " %H:%M", " %H:%M:%S"):
            with suppress(pa.ArrowInvalid):
                readings.append(pc.strptime(dashed, day + time, "s"))
                forms.append(Form("date", day + time))
    return forms, len(readings) > 1 and not readings[0].equals(readings[-1])


def _try_cast(cells: Any, kind: Any) -> Any:
    try:
        cells[:_FEW_CELLS].cast(kind)  # Arrow fails slowly, so let it fail on a few.
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def _like(pattern: str, cells: Any) -> Any:
    return pc.match_substring_regex(_with_plain_minus(_cleaned(cells)), pattern)


def _first_like(cells: Any, pattern: str) -> str | None:
    at = pc.index(pc.match_substring_regex(cells, pattern), True).as_py()
    return None if at < 0 else str(cells[at].as_py())


def _with_plain_minus(cells: Any) -> Any:
    return pc.replace_substring(cells, "\N{MINUS SIGN}", "-")


def _all_match(cells: Any, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())
