"""Extraction of complete calendar dates from text, in numeric formats or with month names in several languages."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# In English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "january jan januar janvier enero gennaio janeiro januari",
    "february feb februar février febrero febbraio fevereiro februari",
    "march mar märz mars marzo março maart",
    "april apr avril abril aprile",
    "may mai mayo maggio maio mei",
    "june jun juni juin junio giugno junho",
    "july jul juli juillet julio luglio julho",
    "august aug août agosto augustus",
    "september sep sept septembre septiembre settembre setembro",
    "october oct oktober octobre octubre ottobre outubro",
    "november nov novembre noviembre novembro",
    "december dec dezember décembre diciembre dicembre dezembro",
)
_MONTHS_BY_NAME = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = r"(?P<month>[^\W\d_]{3,10})\.?"
_YEAR = r"(?P<year>(?:1[5-9]|2[01])\d\d)"
_DAY = r"(?P<day>\d\d?)"
_ORDINAL = r"(?:st|nd|rd|th|er|\.)?"
_FORMATS = [
    rf"{_YEAR}(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator){_DAY}",
    rf"{_YEAR} ?[年년] ?(?P<month>\d\d?) ?[月월] ?{_DAY}",
    rf"(?P<ambiguous>){_DAY}(?P<separator>[-/]|\. ?)(?P<month>\d\d?)(?P=separator){_YEAR}",
    rf"{_DAY}{_ORDINAL}(?: of| de)?[ -]{_MONTH}(?:,| de)?[ -]{_YEAR}",
    rf"\b{_MONTH} {_DAY}{_ORDINAL},? {_YEAR}",
]
_PATTERNS = [re.compile(rf"(?<!\d)(?<!\d\.){pattern}(?!\d)", re.IGNORECASE) for pattern in _FORMATS]
_ANY_YEAR = re.compile(_YEAR)


class Date(NamedTuple):
    """A day in the Gregorian calendar."""

    year: int
    month: int
    day: int

    @property
    def timestamp(self) -> int:
        """The Unix time, in seconds, at which the day starts in UTC."""
        # The year starts in March, so that a leap day is its last day.
        year, month = divmod(self.year * 12 + self.month - 3, 12)
        day_count = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + self.day
        return (day_count - 719_469) * 86_400


class WrittenDate(NamedTuple):
    """A date in a text. `03/04/2026` has two readings."""

    start: int
    end: int
    readings: list[Date]


def iter_dates(text: str) -> Iterator[WrittenDate]:
    """Yield the dates in `text`, grouped by format."""
    if not _ANY_YEAR.search(text):
        return
    for pattern in _PATTERNS:
        for match in pattern.finditer(text):
            month = match["month"]
            month_number = int(month) if month.isdecimal() else _MONTHS_BY_NAME.get(month.lower(), 0)
            readings = [Date(int(match["year"]), month_number, int(match["day"]))]
            if "ambiguous" in pattern.groupindex and not match["separator"].startswith("."):
                readings.append(Date(readings[0].year, readings[0].day, month_number))
            if readings := [date for date in readings if 1 <= date.month <= 12 and 1 <= date.day <= 31]:
                yield WrittenDate(*match.span(), readings)
