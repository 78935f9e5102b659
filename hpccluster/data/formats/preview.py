"""The first records of a delimited file: their separator, their title and their header."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hpccluster.data import arrow
from hpccluster.data.columns import named_in
from hpccluster.data.formats import evidence
from hpccluster.data.formats.dialect import Dialect, Records
from hpccluster.data.formats.text import Head
from hpccluster.data.options import ReadOptions
from hpccluster.data.schema import Schema
from hpccluster.errors import InputError

# At a tie the earlier wins, since commas may also be decimal marks.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
SAMPLE_COLUMNS = 200
SAMPLE_CELLS = 6000
MAX_TITLE_LINES = 20
# A table may have a few broken lines; in baskets, far fewer lines than this are of one length.
TABLE_SHARE = 0.9
SPMF_MARKS = ("-1", "-2")
_LETTER = re.compile(rb"[A-Za-z\x80-\xff]")


def usual_width(widths: np.ndarray) -> tuple[int, float]:
    """The most common number of cells (the larger at a tie), and the share of lines with it."""
    count, width = max((count, width) for width, count in Counter(widths.tolist()).items())
    return width, count / len(widths)


def find_separator(head: Head, suffix: str) -> str:
    """The one that gives lines of one length; failing that, the one that most lines hold."""
    data, scores = head.chunk.data, {}
    for separator in SEPARATORS:
        if separator.encode() in data:
            widths = Dialect(separator, head.newline).split(data).widths[: evidence.SAMPLE_ROWS]
            if np.any(widths > 1):
                # A title need not hold the separator.
                widths = widths[min(np.argmax(widths > 1), len(widths) // 2, MAX_TITLE_LINES) :]
                width, share = usual_width(widths)
                even = share if width > 1 and share >= TABLE_SHARE else 0
                scores[separator] = (even, np.mean(widths > 1))
    _, spaced = scores.pop(" ", (0, 0))
    if spaced and "\t" in scores and not scores["\t"][0] and not _LETTER.search(data):
        # Among numbers, a tab is one more space.
        spaced = max(spaced, scores.pop("\t")[1])
    named = {".csv": ",", ".tsv": "\t"}.get(suffix)
    best = max(scores, key=scores.__getitem__, default=None)
    if best and (best == named or scores[best][1] >= 0.25 * spaced):
        return best
    return " " if spaced > (0.8 if named else 0) else named or ","


@dataclass
class Preview:
    head: Head
    dialect: Dialect
    records: Records
    options: ReadOptions
    known: Schema | None
    _odds: dict[int, float] = field(default_factory=dict)

    @cached_property
    def rows(self) -> list[list[str]]:
        """The first cells of the first records."""
        most = SAMPLE_CELLS // min(max(usual_width(self.records.widths)[0], 1), SAMPLE_COLUMNS)
        count = min(len(self.records), evidence.SAMPLE_ROWS, most)
        return [self.records.record(i, SAMPLE_COLUMNS) for i in range(count)]

    @property
    def is_spmf(self) -> bool:
        ends = arrow.take(self.records.cells, self.records.offsets[1:] - 1)
        return self.dialect.separator == " " and set(ends.to_pylist()) <= set(SPMF_MARKS)

    def error(self, record: int, cause: str) -> InputError:
        return self.head.chunk.error(self.records.lines[record], cause)

    def is_header(self, record: int) -> bool | None:
        """None if the evidence is too thin."""
        if self.options.header is not None:
            return self.options.header
        odds = self.header_odds(record)
        if self.known or self.options.names:
            return odds >= evidence.STRONG
        return True if odds >= evidence.WEAK else False if odds < 0 else None

    def header_odds(self, record: int) -> float:
        first = self.rows[record]
        if named_in(self.records.record(record), self.options, self.known):
            return np.inf
        if self.dialect.separator == " " and all(map(evidence.NUMBER.fullmatch, first)):
            return -np.inf
        if record not in self._odds:
            self._odds[record] = evidence.header_odds(first, self.rows[record + 1 :])
        return self._odds[record]

    def lines_above_header(self) -> int:
        """Those of a title: each fills fewer cells than the header, or is a remark."""
        widths, filled = self.records.widths, [len(row) - row.count("") for row in self.rows]
        usual = usual_width(widths)[0]
        for title in range(1, min(MAX_TITLE_LINES, len(filled) - 1)):
            cells, most = filled[title - 1], max(filled[title:])
            is_short = cells < most and (cells <= max(2, most // 2) or widths[title - 1] != usual)
            is_remark = cells > most + 1 or self.rows[title - 1][0].startswith("# ")
            if self.options.header is False or not (is_short or is_remark):
                break
            if evidence.numbers_its_items(self.rows[title]):
                return title
            if (
                widths[title] >= usual > 1
                and filled[title] >= max(max(filled[title:]) - 1, 2)
                and usual_width(widths[title:])[1] > 0.7
                and self.header_odds(title) >= evidence.SURE
                and (
                    self.header_odds(title) >= evidence.STRONG
                    or not evidence.wanders(self.rows[title:])
                )
                # A header with some blank names is no title.
                and (self.header_odds(title - 1) < np.inf or self.header_odds(title) == np.inf)
            ):
                return title
        return 0

    def lines_set_off(self) -> int:
        """Without a header, a title is a few words that the only blank line sets off."""
        gaps = np.flatnonzero(np.diff(self.records.lines) > 1) + 1
        if len(gaps) != 1 or not 0 < 4 * gaps[0] <= min(len(self.rows), MAX_TITLE_LINES):
            return 0
        title = int(gaps[0])
        above = [set(row) - {""} for row in self.rows[:title]]
        text = self.head.chunk.data[: self.records.starts[title]]
        is_prose = max(map(len, above)) <= 2 and b" " in text and _LETTER.search(text)
        recurs = set().union(*above) & set().union(*self.rows[title:])
        is_header = max(map(len, above)) == usual_width(self.records.widths)[0]
        return (
            title if is_prose and not (recurs or is_header or self.options.header is False) else 0
        )
