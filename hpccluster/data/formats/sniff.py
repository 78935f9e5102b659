"""Settles, from its first lines, how a delimited file is laid out, or says what is ambiguous."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hpccluster.data.columns import asked_format, find_column, named_in, settle_names
from hpccluster.data.formats import evidence
from hpccluster.data.formats.delimited import ITEMS, BasketText, TableText
from hpccluster.data.formats.dialect import UNCLOSED, Dialect, Records
from hpccluster.data.formats.evidence import SAMPLE_ROWS
from hpccluster.data.formats.files import InputFile
from hpccluster.data.formats.source import NoRows
from hpccluster.data.formats.text import Head, TextSource
from hpccluster.data.limits import MAX_COLUMNS, check_limit
from hpccluster.data.options import ReadOptions
from hpccluster.data.schema import Schema
from hpccluster.data.wording import quoted
from hpccluster.errors import InputError
from hpccluster.text import counted

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
SAMPLE_COLUMNS = 200
SAMPLE_CELLS = 6000
MAX_TITLE_LINES = 20
# A table may have a few broken lines; in baskets, far fewer lines than this are of one length.
TABLE_SHARE = 0.9
WANDERS, STAYS = 0.3, 0.1
SPMF_MARKS = ("-1", "-2")
_LETTER = re.compile(rb"[A-Za-z\x80-\xff]")
_EXCEL_HINT = re.compile(rb"sep=([ -~\t])\r?[\r\n]")


def sniff(file: InputFile, head: Head, options: ReadOptions, known: Schema | None) -> TextSource:
    if hint := _EXCEL_HINT.match(head.chunk.data):
        chunk = replace(head.chunk, line=2, data=head.chunk.data[hint.end() :])
        head = replace(head, chunk=chunk, start=head.start + hint.end())
        options = replace(options, sep=options.sep or hint[1].decode())
    dialect = Dialect(options.separator or _separator(file, head), head.newline)
    if dialect.separator == " ":
        # SPMF's marks; but a table's header may start with one of them.
        is_table = asked_format(options, known) in ("table", "long") or options.header
        dialect = replace(dialect, comments=b"" if is_table else b"#%@")
    records = dialect.split(head.chunk.data)
    if records.unclosed >= 0 and (head.is_all or not len(records)):
        raise head.chunk.error(records.unclosed, UNCLOSED)
    if not len(records):
        raise NoRows(f"{file.name} holds no rows")
    return _Sniffer(file, head, dialect, records, options, known).source()


def _usual_width(widths: np.ndarray) -> tuple[int, float]:
    """The most common number of cells (the larger at a tie), and the share of lines with it."""
    count, width = max((count, width) for width, count in Counter(widths.tolist()).items())
    return width, count / len(widths)


def _separator(file: InputFile, head: Head) -> str:
    scores = {}
    for separator in SEPARATORS:
        if separator.encode() in head.chunk.data:
            widths = Dialect(separator, head.newline).split(head.chunk.data).widths[:SAMPLE_ROWS]
            if np.any(widths > 1):
                # A title need not hold the separator.
                widths = widths[min(np.argmax(widths > 1), len(widths) // 2, MAX_TITLE_LINES) :]
                width, share = _usual_width(widths)
                even = share if width > 1 and share >= TABLE_SHARE else 0
                scores[separator] = (even, np.mean(widths > 1))
    _, spaced = scores.pop(" ", (0, 0))
    if spaced and "\t" in scores and not scores["\t"][0] and not _LETTER.search(head.chunk.data):
        # Among numbers, a tab is one more space.
        spaced = max(spaced, scores.pop("\t")[1])
    named = {".csv": ",", ".tsv": "\t"}.get(file.suffix)
    best = max(scores, key=scores.__getitem__, default=None)
    if best and (best == named or scores[best][1] >= 0.25 * spaced):
        return best
    return " " if spaced > (0.8 if named else 0) else named or ","


@dataclass
class _Sniffer:
    file: InputFile
    head: Head
    dialect: Dialect
    records: Records
    options: ReadOptions
    known: Schema | None

    @cached_property
    def rows(self) -> list[list[str]]:
        most = SAMPLE_CELLS // min(int(np.median(self.records.widths)), SAMPLE_COLUMNS)
        count = min(len(self.records), SAMPLE_ROWS, most)
        return [self.records.record(i, SAMPLE_COLUMNS) for i in range(count)]

    def source(self) -> TextSource:
        title = self._title_length() or self._set_off_lines()
        format = asked_format(self.options, self.known) or self._format(title)
        return self._baskets(title) if format == "baskets" else self._table(format, title)

    def _error(self, record: int, cause: str) -> InputError:
        return self.head.chunk.error(self.records.lines[record], cause)

    def _title_length(self) -> int:
        """How many lines stand above the header: they fill few cells, or name no columns."""
        filled = [len(row) - row.count("") for row in self.rows]
        if self.options.header is False or self.dialect.separator == " ":
            return 0
        for title in range(1, min(MAX_TITLE_LINES, len(filled) - 1)):
            longest = max(filled[:title])
            if longest > max(2, max(filled) // 2):
                break
            first, rest = self.rows[title], self.rows[title + 1 :]
            if filled[title] <= longest or filled[title] < max(filled) - 1:
                continue
            if evidence.numbers_its_items(first):
                return title
            # A header with some blank names is no title.
            even = _usual_width(self.records.widths[title + 1 :])[1] > 0.5
            if even and not self._wanders(rest) and self._surely_header(title):
                return title if evidence.header_odds(first, rest) >= 0 else 0
        return 0

    def _set_off_lines(self) -> int:
        """Without a header, a title is a few words that the only blank line sets off."""
        lines, starts = self.records.lines, self.records.starts
        gaps = np.flatnonzero(np.diff(lines) > 1) + 1
        if len(gaps) != 1 or not 0 < 4 * gaps[0] <= min(len(self.rows), MAX_TITLE_LINES):
            return 0
        title = int(gaps[0])
        above = [set(row) - {""} for row in self.rows[:title]]
        text = self.head.chunk.data[: starts[title]]
        is_prose = (
            max(map(len, above)) <= 2 and b" " in text and b'"' not in text and _LETTER.search(text)
        )
        recurs = set().union(*above) & set().union(*self.rows[title:])
        return title if is_prose and not recurs and self.options.header is not False else 0

    def _wanders(self, rows: evidence.Sample) -> bool:
        """Whether values stand in any column, but once in a row: the mark of baskets."""
        share = evidence.wandering_share(rows) or 0
        return share >= WANDERS and evidence.repeating_share(rows) < 0.5

    def _surely_header(self, record: int) -> bool:
        return bool(self._header(record, 2 * evidence.WEAK))

    def _header(self, record: int, enough: float = evidence.WEAK) -> bool | None:
        """None if the evidence is too thin."""
        if self.options.header is not None:
            return self.options.header
        first = self.records.record(record)
        if named_in(first, self.options, self.known):
            return True
        odds = evidence.header_odds(self.rows[record], self.rows[record + 1 :])
        if self.known or self.options.names:
            return odds >= evidence.STRONG and len(self.rows) > 10
        return True if odds >= enough else False if odds < 0 else None

    def _format(self, title: int) -> str:
        rows, widths = self.rows[title:], self.records.widths[title:]
        if evidence.numbers_its_items(rows[0]) and self._wanders(rows[1:]):
            return "baskets"
        header = self._header(title)
        width, share = _usual_width(widths[1:] if header and len(widths) > 1 else widths)
        rows = rows[1:] if header else rows
        if width == 1:
            is_column = share == 1 and (self.options.header or self.options.names)
            return "table" if is_column else "baskets"
        repeating, wandering = evidence.repeating_share(rows), evidence.wandering_share(rows)
        stays = repeating >= 0.5 or (wandering is not None and wandering < STAYS)
        if self.dialect.separator == " " and not header:
            cells = [cell for row in rows for cell in row]
            is_fimi = repeating < 0.1 and all(map(str.isdigit, cells))
            if is_fimi or all(row[-1] in SPMF_MARKS for row in rows) or self._wanders(rows):
                return "baskets"
        if share < TABLE_SHARE:
            # In a short file, one broken line is a large share.
            broken = round((1 - share) * (len(widths) - bool(header)))
            is_table = (stays and len(rows) > 3 and share > 0.7) or (
                self._surely_header(title) and not self._wanders(rows)
            )
            return "table" if is_table and broken <= 3 and share >= 0.5 else "baskets"
        padded = evidence.padded_rows(rows)
        choice = "Give --format table or --format baskets"
        if padded and (self._wanders(rows) or not (stays or header)):
            raise self._error(
                len(self.rows) - len(rows) + padded[0],
                "the line ends in empty cells, so this may be a table with missing cells "
                f"or baskets padded to one length. {choice}",
            )
        if share == 1 and not header and len(rows) >= 20 and not repeating and self._wanders(rows):
            raise self._error(
                title,
                "values recur in any column but never within a line, so this may be a table "
                f"or baskets of one length. {choice}",
            )
        return "table"

    def _table(self, format: str, title: int) -> TableText:
        header = self._header(title)
        first = self.records.record(title)
        if header is None:
            raise self._error(
                title,
                f"cannot tell whether {quoted(','.join(first))} names the columns or is a row. "
                "Give --header or --no-header",
            )
        rows = self.rows[title + header :]
        widths = self.records.widths[title + header :]
        width = _usual_width(widths)[0] if len(widths) else len(first)
        if header and width == len(first) + 1 and any(row[-1] for row in rows):
            # R writes no name above its row names.
            first = ["", *first] if len({row[0] for row in rows}) == len(rows) > 2 else first
        width = len(first) if header else width
        check_limit(width, MAX_COLUMNS, "columns")
        # A separator at the end of every line makes no column.
        unnamed = header or not (self.known or self.options.names)
        while 1 < width <= SAMPLE_COLUMNS and unnamed and not self._is_used(width - 1, title):
            if not header and not self.head.is_all:
                break
            width -= 1
        found = first[:width] if header else None
        columns = settle_names(self.file.name, found, width, self.options, self.known)
        if not asked_format(self.options, self.known):
            self._refuse_till(columns, rows, title + header)
        return TableText(format=format, columns=columns, **self._layout(title, header))

    def _is_used(self, column: int, title: int) -> bool:
        return any(len(row) > column and row[column] for row in self.rows[title:])

    def _refuse_till(self, columns: tuple[str, ...], rows: evidence.Sample, first: int) -> None:
        if all(len(row) >= len(columns) for row in rows):
            rows = [row[: len(columns)] for row in rows]
            if found := evidence.till_question(columns, rows):
                raise self._error(first + found[0], found[1])

    def _baskets(self, title: int) -> BasketText:
        options, known = self.options, self.known
        first = self.records.record(title)
        header = options.header
        if header is None:
            header = evidence.numbers_its_items(first) or named_in(first, options, None)
        # A model's class is not taken out of new baskets: it may be absent, and is no known item.
        remembered = (*known.ids, *known.ignored) if known else ()
        fields = [*(options.ids + options.ignore or remembered), options.class_column]
        title = title if header else self._set_off_lines()
        names = options.names or (tuple(first) if header else ())
        positions = {
            field: -1 if field.casefold() == "last" else _position(field, names)
            for field in filter(None, fields)
        }
        is_spmf = self.dialect.separator == " " and all(row[-1] in SPMF_MARKS for row in self.rows)
        return BasketText(
            format="baskets",
            columns=(*positions, ITEMS),
            item=ITEMS,
            fields=list(positions.values()),
            marks=SPMF_MARKS if is_spmf else (),
            **self._layout(title, header),
        )

    def _layout(self, title: int, header: bool) -> dict[str, Any]:
        data, dialect, line = self.head.chunk.data, self.dialect, self.head.chunk.line
        start = int(self.records.starts[title])
        remarks = [f"header on line {line + self.records.lines[title]}" if header else "no header"]
        if title:
            remarks.append(f"a title of {counted(title, 'line')} left out")
        if header:
            length = dialect.record_ends(data[start:])[0] or len(data) - start
            names = data[start : start + length].rstrip(b"\r\n")
            # A line that repeats the header is left out, unless it could be a true row.
            is_distinct = not any(
                set(self.rows[title]) & set(row) - {""} for row in self._others(title)
            )
            if is_distinct and dialect.newline not in names and self.records.widths[title] > 1:
                dialect = replace(dialect, header=names)
            start += length
        separator = dialect.separator
        return {
            "name": self.file.name,
            "kind": f"split by {SEPARATORS.get(separator) or quoted(separator)}",
            "file": self.file,
            "dialect": dialect,
            "separator": separator,
            "header": header,
            "start": self.head.start + start,
            "line": line + dialect.count_lines(data[:start]),
            "remarks": remarks,
        }

    def _others(self, title: int) -> list[list[str]]:
        return [row for row in self.rows[title + 1 :] if row != self.rows[title]]


def _position(field: str, names: tuple[str, ...]) -> int:
    if field.isdecimal() and 0 < int(field) <= MAX_COLUMNS and field not in names:
        return int(field) - 1
    if not names:
        raise InputError(f"baskets have no column {quoted(field)}: give a position from 1, or last")
    return find_column(field, names)
