"""A model of the fit's time, taken from measured runs and carried to more ranks and rows.

time = the busiest rank's CPU time + collectives x latency x log2(ranks) + 2 x bytes / bandwidth

CPU time, collectives and bytes are each a sum of terms in the rows N and ranks P, with weights
that are not negative. None of the three depends on having a core per rank, so oversubscribed runs
count too. For CLOPE all are per pass.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from hpccluster.errors import InputError
from hpccluster.scaling.metrics import Line
from hpccluster.scaling.tables import markdown

RESAMPLINGS = 200

# In order of preference: a term is used only if the runs can tell it from those before it. What a
# single size leaves open thus counts as repeated work that grows with the rows, the worst case.
TERMS: dict[str, Callable[[float, float], float]] = {
    "N/P": lambda rows, ranks: rows / ranks,
    "N": lambda rows, ranks: rows,
    "1": lambda rows, ranks: 1,
    "N/P if P>1": lambda rows, ranks: rows / ranks * (ranks > 1),
    "N/P log N": lambda rows, ranks: rows / ranks * math.log(rows),
    "log N": lambda rows, ranks: math.log(rows),
}
CPU_TERMS = ("N/P", "N", "1", "N/P if P>1", "N/P log N")
BYTE_TERMS = ("N/P", "1", "N")
COLLECTIVE_TERMS = {"sharded": ("log N", "1"), "exact": ("N", "1")}


class Network(NamedTuple):
    latency: float  # seconds for one step of a collective
    bandwidth: float  # bytes a second, for each rank


@dataclass(frozen=True)
class Cost:
    weights: dict[str, float]

    @classmethod
    def fit(cls, lines: Sequence[Line], name: str, terms: Sequence[str]) -> "Cost":
        """Least squares of the relative errors, so that short runs count as much as long ones."""
        values = np.array([line[name] / (line["passes"] or 1) for line in lines])
        if not np.all(values > 0):
            return cls({})
        columns: dict[str, np.ndarray] = {}
        for term in terms:
            column = np.array([TERMS[term](line["rows"], line["ranks"]) for line in lines]) / values
            trial = np.column_stack([*columns.values(), column])
            if np.linalg.matrix_rank(trial / trial.max(0), 1e-6) > len(columns):
                columns[term] = column
        matrix = np.column_stack(list(columns.values()))
        weights = nnls(matrix / matrix.max(0), np.ones(len(lines)))[0] / matrix.max(0)
        return cls(dict(zip(columns, weights, strict=True)))

    def at(self, rows: float, ranks: float) -> float:
        return sum(weight * TERMS[term](rows, ranks) for term, weight in self.weights.items())

    def __str__(self) -> str:
        used = [(term, weight) for term, weight in self.weights.items() if weight]
        return " + ".join(f"{w:.3g}" if t == "1" else f"{w:.3g} {t}" for t, w in used) or "0"


@dataclass(frozen=True)
class CostModel:
    cpu: Cost
    collectives: Cost
    sent: Cost

    @classmethod
    def fit(cls, lines: Sequence[Line]) -> "CostModel":
        parallel = [line for line in lines if line["ranks"] > 1]
        return cls(
            Cost.fit(lines, "busiest_cpu_seconds", CPU_TERMS),
            Cost.fit(parallel, "collectives", COLLECTIVE_TERMS[lines[0]["strategy"]]),
            Cost.fit(parallel, "bytes_sent", BYTE_TERMS),
        )

    def network_seconds(self, rows: float, ranks: int, network: Network) -> float:
        steps = self.collectives.at(rows, ranks) * math.ceil(math.log2(ranks))
        moved = 2 * self.sent.at(rows, ranks) * (ranks > 1)
        return steps * network.latency + moved / network.bandwidth

    def seconds(self, rows: float, ranks: int, network: Network) -> float:
        return self.cpu.at(rows, ranks) + self.network_seconds(rows, ranks, network)

    def efficiency(self, rows: float, ranks: int, network: Network) -> float:
        return self.seconds(rows, 1, network) / (ranks * self.seconds(rows, ranks, network))


class Projected(NamedTuple):
    ranks: int
    seconds: float
    network: float
    efficiency: float
    interval: tuple[float, float]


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
                "efficiency_low": line.interval[0],
                "efficiency_high": line.interval[1],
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
                "90% interval": "{:.0%}-{:.0%}".format(*line.interval),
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
            f"With N rows on P ranks, for a pass or a tree: CPU seconds = {model.cpu}; "
            f"collectives = {model.collectives}; bytes sent = {model.sent}."
        )
        if "1" not in model.cpu.weights:
            terms += (
                "\nThese runs cannot tell a fixed cost from one that grows with the rows: "
                "give a strong and a weak study together."
            )
        heading = "Each measured layout, against the model fitted without its rank count:"
        parts = [f"{self.title}. A projection, not a measurement.", markdown(projected), terms]
        return "\n\n".join([*parts, heading, markdown(checked)])


def project(lines: list[Line], rows: int, max_ranks: int, network: Network) -> Projection:
    lines = _usable(lines)
    model = CostModel.fit(lines)
    passes = max(lines, key=lambda line: line["rows"])["passes"] or 1
    cells: dict[tuple[int, int], list[Line]] = {}
    for line in sorted(lines, key=lambda line: (line["rows"], line["ranks"])):
        cells.setdefault((line["rows"], line["ranks"]), []).append(line)
    resampled = _resampled(model, lines)
    projected = []
    for ranks in sorted({2**power for power in range(max_ranks.bit_length())} | {max_ranks}):
        spread = [other.efficiency(rows, ranks, network) for other in resampled]
        projected.append(
            Projected(
                ranks,
                passes * model.seconds(rows, ranks, network),
                passes * model.network_seconds(rows, ranks, network),
                model.efficiency(rows, ranks, network),
                tuple(np.quantile(spread, (0.05, 0.95))),
            )
        )
    title = (
        f"{lines[0]['algorithm'].upper()}, {lines[0]['strategy']}, on {rows:,} rows, with "
        f"{network.latency * 1e6:g} µs latency and {network.bandwidth / 1e9:g} GB/s per rank"
    )
    checks = [_check(repeats, lines, network) for repeats in cells.values()]
    return Projection(title, model, projected, checks)


def _usable(lines: list[Line]) -> list[Line]:
    lines = [line for line in lines if line["threads"] == 1]
    for name in ("algorithm", "strategy", "repulsion", "columns"):
        if len({line[name] for line in lines}) > 1:
            raise InputError(f"a projection needs runs that do not differ in their {name}")
    if len({line["ranks"] for line in lines}) < 3:
        raise InputError("a projection needs three layouts of one thread, such as 1x1,2x1,4x1")
    return lines


def _resampled(model: CostModel, lines: list[Line]) -> list[CostModel]:
    """Models of the same runs with the errors of their CPU times drawn again."""
    name, random = "busiest_cpu_seconds", np.random.default_rng(0)
    fitted = np.array([(x["passes"] or 1) * model.cpu.at(x["rows"], x["ranks"]) for x in lines])
    errors = np.array([line[name] for line in lines]) / fitted
    return [
        CostModel.fit([line | {name: cpu} for line, cpu in zip(lines, drawn, strict=True)])
        for drawn in fitted * random.choice(errors, (RESAMPLINGS, len(lines)))
    ]


def _check(repeats: list[Line], lines: list[Line], network: Network) -> Check:
    rows, ranks, passes = repeats[0]["rows"], repeats[0]["ranks"], repeats[0]["passes"] or 1
    model = CostModel.fit([line for line in lines if line["ranks"] != ranks])
    crowded = any(line["oversubscribed"] for line in repeats)
    return Check(
        rows,
        ranks,
        median(line["busiest_cpu_seconds"] for line in repeats),
        passes * model.cpu.at(rows, ranks),
        None if crowded else median(line["fit_seconds"] for line in repeats),
        passes * model.seconds(rows, ranks, network),
    )
