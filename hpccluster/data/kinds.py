"""Settles, from all of their values, which columns are numbers, identifiers or flags."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from hpccluster.data import arrow
from hpccluster.data.bins import Histogram
from hpccluster.data.columns import find_names
from hpccluster.data.entries import Entries, Page, runs_of
from hpccluster.data.formats.source import Source
from hpccluster.data.options import ReadOptions
from hpccluster.data.schema import Bins, Schema
from hpccluster.data.wording import quoted
from hpccluster.errors import InputError
from hpccluster.kernels import texts as kernel
from hpccluster.kernels.texts import Spelling

# Whole numbers with up to this many distinct values are codes.
MAX_CODES = 20
# A numeric column may hold this many distinct texts, such as "unknown"; they stay categories.
MAX_STRAY_TEXTS = 3
IDENTIFIER_SHARE = 0.9
MIN_IDENTIFIER_CELLS = 20
TRUE_WORDS = ("1", "1.0", "true", "t", "yes", "y", "x")
FALSE_WORDS = ("0", "0.0", "false", "f", "no", "n")
_KEY_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|key|index|no|nr|row)|unnamed: 0|__index_level_0__|col1)|.*[a-z](ID|Id)"
)


@dataclass
class Findings:
    """For the notes."""

    identifiers: list[str] = field(default_factory=list)
    kept_identifiers: bool = False
    strays: list[str] = field(default_factory=list)  # binned columns that also hold texts
    only_flags: bool = False


def mask_of(names: tuple[str, ...] | frozenset[str], columns: tuple[str, ...]) -> np.ndarray:
    chosen = set(names)
    if not chosen:
        return np.zeros(len(columns), bool)
    return np.fromiter(map(chosen.__contains__, columns), bool, len(columns))


def _names_of(mask: np.ndarray, columns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(columns[i] for i in np.flatnonzero(mask))


def _is_number(page: Page) -> np.ndarray:
    return page.present & ~np.isnan(page.numbers)


def settle_decimals(entries: Entries, source: Source, asked: str | None) -> np.ndarray:
    """Reads 1.234 and 1,234 as their column, or else the file, writes other numbers.

    Returns the columns where nothing settles it, though it changes the order of the numbers.
    """
    kinds = (
        Spelling.BARE,
        Spelling.POINT,
        Spelling.COMMA,
        Spelling.EITHER_POINT,
        Spelling.EITHER_COMMA,
    )
    bare, points, commas, either_point, either_comma = entries.sums(
        lambda page: [
            page.counts * (_is_number(page) & (page.spellings == kind)) for kind in kinds
        ],
        len(kinds),
    )
    lean = np.where(commas == points, commas.sum() - points.sum(), commas - points)
    if asked:
        lean[:] = 1 if asked == "," else -1
    unusual = {";": either_point, "\t": either_comma, "|": either_comma}.get(source.separator, 0)
    unsettled = (lean == 0) & (bare > 0) & (unusual > 0)
    uses_comma = np.where(lean == 0, (source.separator == ";") & (either_comma > 0), lean > 0)
    grouping = np.where(uses_comma, Spelling.EITHER_POINT, Spelling.EITHER_COMMA).astype(np.uint8)
    for page in entries.pages if np.any(either_point + either_comma) else ():
        grouped = page.spellings == grouping[page.column_of]
        page.numbers[grouped] = np.round(page.numbers[grouped] * 1000)
    return unsettled


def settle_kinds(
    entries: Entries, schema: Schema, source: Source, options: ReadOptions, unsettled: np.ndarray
) -> tuple[Schema, Findings]:
    """Collective."""
    columns = schema.columns
    every = any(name.casefold() == "all" and name not in columns for name in options.nominal)
    asked_nominal = [name for name in options.nominal if not every or name.casefold() != "all"]
    nominal = mask_of(find_names(asked_nominal, columns), columns)
    features = mask_of(schema.features, columns)
    forced = mask_of(find_names(options.numeric, columns), columns) & features
    if np.any(forced & nominal):
        name = _names_of(forced & nominal, columns)[0]
        raise InputError(f"the column {quoted(name)} cannot be both --nominal and --numeric")
    free = features & ~forced & ~nominal & ~mask_of(source.nominal, columns)
    declared = mask_of(source.numeric, columns)

    def weights(page: Page) -> list[np.ndarray]:
        number, present = _is_number(page), page.present
        short = np.diff(arrow.bytes_of(page.values)[0]) <= len("false")
        flag = page.is_in(TRUE_WORDS + FALSE_WORDS, any_case=True) if short.any() else short
        return [
            page.counts * present,
            page.counts * number,
            present,
            number & (page.numbers != np.floor(page.numbers)),
            number & (page.spellings == Spelling.CODE),
            number & (page.spellings > Spelling.CODE) & (page.numbers == np.floor(page.numbers)),
            present & ~flag,
            page.counts * (present & page.is_in(FALSE_WORDS, any_case=True))
            if flag.any()
            else flag,
        ]

    filled, numbers, listed, fractions, codes, dotted, others, false = entries.sums(weights, 8)
    _refuse_texts(entries, forced & (numbers < filled), columns)
    is_flag = features & ~forced & (others == 0) & (false > 0)
    flags = is_flag | (features & declared & source.sparse) if options.true_only else free & False

    mostly_numbers = free & (2 * numbers > filled) & (codes == 0)
    most_codes = np.where(declared, options.bins, MAX_CODES)
    maybe_unique = free & (filled >= MIN_IDENTIFIER_CELLS) & (listed >= IDENTIFIER_SHARE * filled)
    maybe_numeric = mostly_numbers & ((fractions > 0) | (listed > most_codes)) & (others > 0)
    texts = _distinct(entries, (maybe_numeric | maybe_unique) & (numbers < filled), False)
    keyed = np.zeros_like(free)
    for place in np.flatnonzero(maybe_unique & mostly_numbers & (fractions == 0)):
        named = source.header or options.names
        keyed[place] = bool(named and _KEY_NAME.fullmatch(columns[place]))
    counted = np.where(mostly_numbers & (texts <= MAX_STRAY_TEXTS), fractions == 0, maybe_unique)
    values = _distinct(entries, counted & (maybe_numeric | maybe_unique), True)
    unique = maybe_unique & (texts + values >= IDENTIFIER_SHARE * filled)
    is_numeric = mostly_numbers & (texts <= MAX_STRAY_TEXTS)
    identifiers = unique & (~is_numeric | (keyed & (values == filled)))
    many = (fractions > 0) | (values > most_codes)
    binned = forced | (is_numeric & many & ~identifiers & (not every))
    binned &= numbers > 0
    if np.any(binned & unsettled):
        raise InputError(
            f"{source.name}: in the column {quoted(_names_of(binned & unsettled, columns)[0])}, "
            "the mark before three digits may be a decimal mark or a thousands mark. "
            "Give --decimal . or --decimal ,"
        )
    findings = Findings(list(_names_of(identifiers, columns)))
    findings.strays = list(_names_of(binned & (numbers < filled), columns))
    used = features & ~identifiers & (filled > 0)
    findings.only_flags = (
        not options.true_only and is_flag[used].mean() > 0.9 if used.any() else False
    )
    if not used.any():
        findings.kept_identifiers, identifiers = True, free & False
    verbatim = features & ~binned & (dotted > 0) & ((numbers < filled) | (fractions + codes > 0))
    bins = _bins(entries, binned, flags, options.bins)
    return replace(
        schema,
        features=_names_of(features & ~identifiers, columns),
        bins={columns[place]: bins[place] for place in sorted(bins)},
        flags=_names_of(flags & ~identifiers, columns),
        verbatim=_names_of(verbatim & ~identifiers, columns),
    ), findings


def _distinct(entries: Entries, columns: np.ndarray, of_numbers: bool) -> np.ndarray:
    """How many distinct numbers, or other texts, these columns hold; 0 for the other columns."""

    def hashes(page: Page) -> tuple[np.ndarray, np.ndarray]:
        chosen = columns[page.column_of] & page.present & (np.isnan(page.numbers) != of_numbers)
        offsets, text = arrow.bytes_of(page.values.filter(arrow.to_arrow(chosen)))
        found = kernel.hashes(offsets, text)
        if of_numbers:
            exact = page.numbers[chosen]
            by_value = kernel.hashes(8 * np.arange(len(exact) + 1), exact.view(np.uint8))
            found = np.where(page.spellings[chosen] == Spelling.CODE, found, by_value)
        return page.column_of[chosen], found

    return entries.count_distinct(hashes) if columns.any() else np.zeros(len(columns), np.int64)


def _refuse_texts(entries: Entries, wrong: np.ndarray, columns: tuple[str, ...]) -> None:
    if not wrong.any():
        return
    place = int(wrong.argmax())

    def least(page: Page) -> str | None:
        return pc.min(
            page.texts((page.column_of == place) & page.present & ~_is_number(page))
        ).as_py()

    found = [text for texts in entries.group.all_objects(entries.map(least)) for text in texts]
    raise InputError(
        f"the --numeric column {quoted(columns[place])} holds "
        f"{quoted(min(text for text in found if text is not None))}, which is not a number. "
        "If it marks a missing cell, give it to --missing"
    )


def _bins(entries: Entries, binned: np.ndarray, flags: np.ndarray, wanted: int) -> dict[int, Bins]:
    """The columns are dealt among the ranks."""
    if not binned.any():
        return {}
    group = entries.group

    def histograms(page: Page) -> list[tuple[int, Histogram]]:
        chosen = binned[page.column_of] & _is_number(page)
        chosen &= ~flags[page.column_of] | (page.numbers != 0)
        numbers, counts = page.numbers[chosen], page.counts[chosen]
        return [
            (place, Histogram.merged([Histogram(numbers[span], numbers[span], counts[span])]))
            for place, span in runs_of(page.column_of[chosen])
        ]

    def merged(pairs: list[list[tuple[int, Histogram]]]) -> dict[int, Histogram]:
        parts = defaultdict(list)
        for place, histogram in chain.from_iterable(pairs):
            parts[place].append(histogram)
        return {at: Histogram.merged(some) if some[1:] else some[0] for at, some in parts.items()}

    owner = np.cumsum(binned) % group.size
    mine = merged(entries.map(histograms)).items()
    outgoing = [[pair for pair in mine if owner[pair[0]] == rank] for rank in range(group.size)]
    owned = merged(group.exchange_objects(outgoing))
    found = group.all_objects({place: owned[place].bins(wanted) for place in owned})
    return {place: bins for theirs in found for place, bins in theirs.items()}
