"""A model of the fit's time, taken from measured runs and carried to more ranks and rows.

time = the busiest rank's CPU time + collectives x latency x log2(ranks) + bytes / bandwidth

Each part is a sum of terms in the rows N and the ranks P, with weights that are not negative. For
CLOPE all are per pass. Oversubscribed runs count too. Their ranks evict each other's caches, so
they get a term of their own, which a projection leaves out.

What limits scaling is the work that every rank repeats. Timings are too noisy to tell how it grows
with N. But ranks can only repeat work on what they all know, so it is taken to be in proportion
to S, the bytes that all ranks get alike from collectives, and those are counted exactly.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from hpccluster.errors import InputError
from hpccluster.scaling.metrics import Line
from hpccluster.scaling.tables import markdown


class Place(NamedTuple):
    rows: float
    ranks: float = 1
    shared: float = 0
    oversubscribed: bool = False


CROWDING = "N/P log P (if oversubscribed)"
TERMS: dict[str, Callable[[Place], float]] = {
    "1": lambda at: 1,
    "N": lambda at: at.rows,
    "log N": lambda at: math.log(at.rows),
    "S": lambda at: at.shared,
    "N/P": lambda at: at.rows / at.ranks,
    "N/P log N": lambda at: at.rows / at.ranks * math.log(at.rows),
    "N/P (1 - 1/P)": lambda at: at.rows / at.ranks * (1 - 1 / at.ranks),
    CROWDING: lambda at: at.oversubscribed * at.rows / at.ranks * math.log(at.ranks),
}
# In order of preference: a term is used only if the runs can tell it from those before it. So
# from a single size, S is taken to grow in proportion to N, the worst case.
SHARED_TERMS = ("N", "1", "log N")
CPU_TERMS = ("N/P", "S", "N/P (1 - 1/P)", "N/P log N", CROWDING)
SENT_TERMS = ("N/P (1 - 1/P)", "S", "N/P")
COLLECTIVE_TERMS = {"sharded": ("log N", "1"), "exact": ("N", "1")}


class Network(NamedTuple):
    latency: float  # seconds for one step of a collective
    bandwidth: float  # bytes a second, for each rank


@dataclass(frozen=True)
class Cost:
    weights: dict[str, float]

    @classmethod
    def fit(
        cls, lines: Sequence[Line], name: str, terms: Sequence[str], shared: "Cost | None" = None
    ) -> "Cost":
        """Least squares of the relative errors, so that short runs count as much as long ones."""
        values = np.array([line[name] / (line["passes"] or 1) for line in lines])
        places = [
            Place(x["rows"], x["ranks"], shared.at(x["rows"]) if shared else 0, x["oversubscribed"])
            for x in lines
        ]
        columns: dict[str, np.ndarray] = {}
        for term in terms:
            column = np.array([TERMS[term](place) for place in places]) / values
            trial = np.column_stack([*columns.values(), column])
            if column.any() and np.linalg.matrix_rank(trial / trial.max(0), 1e-6) > len(columns):
                columns[term] = column
        matrix = np.column_stack(list(columns.values()))
        weights = nnls(matrix / matrix.max(0), np.ones(len(lines)))[0]
        weights = np.where(weights > 1e-9, weights / matrix.max(0), 0)
        return cls(dict(zip(columns, weights, strict=True)))

    def at(self, *place: Any) -> float:
        """Takes the fields of a Place."""
        return sum(w * TERMS[term](Place(*place)) for term, w in self.weights.items())

    def __str__(self) -> str:
        used = [(term, weight) for term, weight in self.weights.items() if weight]
        return " + ".join(f"{w:.3g}" if t == "1" else f"{w:.3g} {t}" for t, w in used)


@dataclass(frozen=True)
class CostModel:
    shared: Cost
    cpu: Cost
    collectives: Cost
    sent: Cost

    @classmethod
    def fit(cls, lines: Sequence[Line]) -> "CostModel":
        parallel = [line for line in lines if line["ranks"] > 1]
        shared = Cost.fit(parallel, "bytes_shared", SHARED_TERMS)
        return cls(
            shared,
            Cost.fit(lines, "busiest_cpu_seconds", CPU_TERMS, shared),
            Cost.fit(parallel, "collectives", COLLECTIVE_TERMS[lines[0]["strategy"]]),
            Cost.fit(parallel, "bytes_sent", SENT_TERMS, shared),
        )

    def cpu_seconds(self, rows: float, ranks: int, oversubscribed: bool = False) -> float:
        return self.cpu.at(rows, ranks, self.shared.at(rows), oversubscribed)

    def network_seconds(self, rows: float, ranks: int, network: Network) -> float:
        shared = self.shared.at(rows)
        steps = self.collectives.at(rows) * math.ceil(math.log2(ranks))
        moved = (self.sent.at(rows, ranks, shared) + shared) * (ranks > 1)
        return steps * network.latency + moved / network.bandwidth

    def seconds(self, rows: float, ranks: int, network: Network) -> float:
        return self.cpu_seconds(rows, ranks) + self.network_seconds(rows, ranks, network)

    def efficiency(self, rows: float, ranks: int, network: Network) -> float:
        return self.seconds(rows, 1, network) / (ranks * self.seconds(rows, ranks, network))


class Projected(NamedTuple):
    ranks: int
    seconds: float
    network: float
    efficiency: float
    worst_efficiency: float  # if S grew in proportion to the rows past the largest run


class Check(NamedTuple):
    """A measured size and rank count, against a model fitted without that rank count."""

    rows: int
    ranks: int
    cpu: float
    modelled_cpu: float
    seconds: float | None  # None if oversubscribed
    modelled_seconds: float


@dataclass(frozen=True)
class Projection:
    title: str
    model: CostModel
    lines: list[Projected]
    checks: list[Check]

    def csv_lines(self) -> list[Line]:
        return [
            {
                "kind": "projection",
                "ranks": line.ranks,
                "fit_seconds": line.seconds,
                "network_seconds": line.network,
                "efficiency": line.efficiency,
                "worst_efficiency": line.worst_efficiency,
            }
            for line in self.lines
        ]

    def text(self) -> str:
        projected = [
            {
                "ranks": f"{line.ranks:,}",
                "projected fit s": f"{line.seconds:.4g}",
                "of it, network s": f"{line.network:.3g}",
                "projected efficiency": f"{line.efficiency:.0%}",
                "if S grew like N": f"{line.worst_efficiency:.0%}",
            }
            for line in self.lines
        ]
        checked = [
            {
                "rows": f"{check.rows:,}",
                "ranks": str(check.ranks),
                "measured CPU s": f"{check.cpu:.3g}",
                "modelled CPU s": f"{check.modelled_cpu:.3g}",
                "error": f"{check.modelled_cpu / check.cpu - 1:+.0%}",
                "measured fit s": f"{check.seconds:.3g}" if check.seconds else "",
                "modelled fit s": f"{check.modelled_seconds:.3g}" if check.seconds else "",
            }
            for check in self.checks
        ]
        model = self.model
        terms = (
            "For a pass or a tree, with N rows on P ranks:\n\n"
            f"- bytes that all ranks get alike, and repeat work on: S = {model.shared}\n"
            f"- CPU seconds of the busiest rank = {model.cpu}\n"
            f"- collectives = {model.collectives}\n"
            f"- bytes sent by a rank = {model.sent}"
        )
        if "1" not in model.shared.weights:
            terms += (
                "\n\nThese runs cannot tell a fixed cost from one that grows with the rows: "
                "give a strong and a weak study together."
            )
        heading = (
            "Each measured run on several ranks, against the model fitted without its rank count:"
        )
        parts = [f"{self.title}. A projection, not a measurement.", markdown(projected), terms]
        return "\n\n".join([*parts, heading, markdown(checked)])


def project(lines: list[Line], rows: int, max_ranks: int, network: Network) -> Projection:
    lines = _usable(lines)
    model = CostModel.fit(lines)
    largest = max(lines, key=lambda line: line["rows"])
    passes, growth = largest["passes"] or 1, max(rows / largest["rows"], 1)
    worst = replace(model, shared=Cost({"1": growth * model.shared.at(rows / growth)}))
    projected = []
    for ranks in sorted({2**power for power in range(max_ranks.bit_length())} | {max_ranks}):
        projected.append(
            Projected(
                ranks,
                passes * model.seconds(rows, ranks, network),
                passes * model.network_seconds(rows, ranks, network),
                model.efficiency(rows, ranks, network),
                worst.efficiency(rows, ranks, network),
            )
        )
    title = (
        f"{lines[0]['algorithm'].upper()}, {lines[0]['strategy']}, on {rows:,} rows, with "
        f"{network.latency * 1e6:g} µs latency and {network.bandwidth / 1e9:g} GB/s per rank"
    )
    checks = [_check(line, lines, network) for line in lines if line["ranks"] > 1]
    return Projection(title, model, projected, checks)


def _usable(lines: list[Line]) -> list[Line]:
    """Of each size and rank count with one thread, the run with the median CPU time."""
    size = itemgetter("rows", "ranks")
    single = [line for line in lines if line["threads"] == 1]
    if len({line["ranks"] for line in single}) < 3:
        raise InputError("a projection needs three layouts of one thread, such as 1x1,2x1,4x1")
    single.sort(key=itemgetter("rows", "ranks", "busiest_cpu_seconds"))
    repeats = [list(runs) for _, runs in groupby(single, size)]
    return [runs[(len(runs) - 1) // 2] for runs in repeats]


def _check(line: Line, lines: list[Line], network: Network) -> Check:
    rows, ranks, passes = line["rows"], line["ranks"], line["passes"] or 1
    model = CostModel.fit([other for other in lines if other["ranks"] != ranks])
    return Check(
        rows,
        ranks,
        line["busiest_cpu_seconds"],
        passes * model.cpu_seconds(rows, ranks, line["oversubscribed"]),
        None if line["oversubscribed"] else line["fit_seconds"],
        passes * model.seconds(rows, ranks, network),
    )
