"""The benchmark's results, as a Markdown table and a plot."""

from dataclasses import dataclass
from pathlib import Path

from hpccluster.scaling.tables import OVERSUBSCRIBED, markdown


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    behind: str  # the measurements that gave the value
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "x"
    oversubscribed: bool = False

    @property
    def margin(self) -> float | None:
        """Above 1 where the target is met."""
        if self.at_least:
            return self.value / self.at_least
        return self.at_most / self.value if self.at_most else None

    def cells(self) -> dict[str, str]:
        bound, target = ("≥", self.at_least) if self.at_least else ("≤", self.at_most)
        digits = ",.0f" if self.value >= 100 else ".3g"
        return {
            "work": self.work + " *" * self.oversubscribed,
            "result": f"{self.value:{digits}}{self.unit}",
            "target": f"{bound} {target:.3g}{self.unit}" if target else "",
            "met": "" if self.margin is None else "yes" if self.margin >= 1 else "NO",
            "from": self.behind,
        }


def duration(seconds: float) -> str:
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
    size, name = next((unit for unit in units if seconds >= 0.9995 * unit[0]), units[-1])
    return f"{seconds / size:.3g} {name}"


def ratio(
    work: str,
    seconds: float,
    other_seconds: float,
    at_least: float | None = None,
    at_most: float | None = None,
    oversubscribed: bool = False,
) -> Figure:
    behind = f"{duration(seconds)} / {duration(other_seconds)}"
    return Figure(work, seconds / other_seconds, behind, at_least, at_most, "x", oversubscribed)


def table(figures: list[Figure]) -> str:
    if not figures:
        return "Nothing could be measured."
    text = markdown([figure.cells() for figure in figures])
    crowded = any(figure.oversubscribed for figure in figures)
    return f"{text}\n\n{OVERSUBSCRIBED}" if crowded else text


def plot(figures: list[Figure], path: Path) -> None:
    """Speed-ups beside their targets."""
    from matplotlib.figure import Figure as Sheet

    sheet = Sheet((9, 1.3 + 0.42 * len(figures)), layout="constrained")
    axes = sheet.subplots()
    names = [figure.work for figure in figures]
    bars = axes.barh(names, [figure.value for figure in figures], log=True)
    results = [figure.cells()["result"] for figure in figures]
    axes.bar_label(bars, results, label_type="center", color="white", fontweight="bold")
    targets = [figure.at_least or 1 for figure in figures]
    axes.plot(targets, names, "k|", markersize=22, label="target")
    axes.set(xlim=(1, None), xlabel="times as fast, on one core")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.invert_yaxis()
    sheet.legend(loc="outside lower right")
    sheet.savefig(path, dpi=100)
