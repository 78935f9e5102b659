"""Rows as dicts. Only the cells that a row lists are touched, however many keys there are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import methodcaller
from typing import Any

import numpy as np
import pyarrow as pa

from hpccluster.data import arrow
from hpccluster.data.blocks import Block, Encoder, Origin
from hpccluster.data.dataset import Dataset
from hpccluster.data.formats.batches import Batches, typed_layout
from hpccluster.data.options import ReadOptions
from hpccluster.data.python_values import column_from, flattened, mixed_texts
from hpccluster.data.read import encode_local
from hpccluster.data.schema import Schema
from hpccluster.errors import InputError
from hpccluster.run import Run


class Dicts:
    def __init__(self, rows: Sequence[Mapping]) -> None:
        self.offsets, keys = flattened(rows)
        place_of = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        self.keys = list(place_of)
        self.column_names = [str(key) for key in self.keys]
        if len(set(self.column_names)) < len(self.keys):
            raise InputError("two keys of X's dicts have the same text, such as 1 and '1'")
        self.places = np.fromiter(map(place_of.__getitem__, keys), np.int64, len(keys))
        values = np.fromiter(chain.from_iterable(map(methodcaller("values"), rows)), object)
        self.texts = mixed_texts(values)
        given = np.flatnonzero(arrow.to_numpy(self.texts.is_valid()))
        last = np.full(len(self.keys), -1)
        last[self.places[given]] = given
        self.types = [column_from(values[at : at + 1]).type for at in last]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def dataset(
        self, columns: list[str], options: ReadOptions, run: Run, schema: Schema | None
    ) -> Dataset:
        """Collective. The columns are the same on every rank, and include these dicts' keys."""
        place_of = {name: place for place, name in enumerate(columns)}
        places = np.array([place_of[name] for name in self.column_names], np.int64)[self.places]
        offsets = arrow.to_arrow(self.offsets)
        lists = [
            pa.LargeListArray.from_arrays(offsets, cells)
            for cells in (arrow.to_arrow(places), self.texts)
        ]
        types = pa.schema([(name, arrow.TEXT) for name in columns])
        layout = typed_layout("X", types, options, schema, may_lack=True)
        batch = pa.RecordBatch.from_arrays(lists, ["places", "texts"])
        source = _Listed(kind="in memory", batches=[batch], **layout)
        return encode_local(source, len(self), options, run, schema)


@dataclass(kw_only=True)
class _Listed(Batches):
    def encode(self, piece: Any, encoder: Encoder) -> Iterator[Block]:
        row, (places, texts) = piece
        offsets = arrow.to_numpy(places.offsets)
        listed = offsets - offsets[0], arrow.to_numpy(places.flatten()), texts.flatten()
        omitted = pa.nulls(len(self.columns))
        yield encoder.sparse(listed, omitted, self.columns, Origin(self.name, "row", row))
