"""The benchmark's figures as a table and a chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

from loadtest.contenders import RANVIER, TRITON, UNDER_BENTOML
from loadtest.workloads import Workload


@dataclass(frozen=True)
class Result:
    workload: Workload
    figures: dict[str, list[float]]  # by contender, one for each round

    @property
    def medians(self) -> dict[str, float]:
        """The best first."""
        ranked = sorted(self.figures, key=lambda name: median(self.figures[name]), reverse=not self.workload.is_latency)
        return {name: median(self.figures[name]) for name in ranked}

    @property
    def yardstick(self) -> str | None:
        """Triton's Python backend is not what its users run, so no ratio is claimed over it."""
        peers = [name for name in self.medians if name not in (RANVIER, UNDER_BENTOML, TRITON)]
        return next((name for name in peers if self.workload.yardstick in (None, name)), None)

    def ratios(self, other: str) -> list[float]:
        """Round by round, so that a slow spell of the machine touches both sides. Above 1, Ranvier is ahead."""
        pairs = zip(self.figures[RANVIER], self.figures[other], strict=True)
        return sorted(theirs / ours if self.workload.is_latency else ours / theirs for ours, theirs in pairs)


def table(results: Sequence[Result]) -> str:
    lines = ["| Work | Ranvier | Ratio (range) | To | Target | The others |", "|---|---|---|---|---|---|"]
    for result in results:
        workload, medians, ratio, verdict = result.workload, result.medians, "", ""
        if result.yardstick:
            ratios = result.ratios(result.yardstick)
            ratio = f"**{median(ratios):.2f}x** ({ratios[0]:.2f}-{ratios[-1]:.2f})"
            if workload.target:
                verdict = f"{workload.target:g}x, {'met' if median(ratios) >= workload.target else 'missed'}"
        ours = f"{medians.pop(RANVIER):,.0f} {workload.unit}"
        others = "; ".join(f"{name} {value:,.0f}" for name, value in medians.items())
        lines.append(f"| {workload.title} | {ours} | {ratio} | {result.yardstick or ''} | {verdict} | {others} |")
    for result in results[:1]:
        if "BentoML" in result.figures:
            lines.append(f"\nIn the first row, Ranvier does {median(result.ratios('BentoML')):.0f}x plain BentoML.")
    return "\n".join(lines)


def draw_chart(results: Sequence[Result], path: Path) -> None:
    rows = (len(results) + 1) // 2
    figure = Figure(figsize=(12, 1.9 * rows), layout="constrained")
    for place, result in enumerate(results, start=1):
        axes, medians = figure.add_subplot(rows, 2, place), result.medians
        colours = ["#1d5fd1" if name.startswith(RANVIER) else "#a8b0bd" for name in medians]
        bars = axes.barh([name.replace("`", "") for name in medians], list(medians.values()), color=colours)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set_title(f"{result.workload.title.replace('`', '')} ({result.workload.unit})", fontsize=10, loc="left")
        axes.set(xticks=[], xmargin=0.18, frame_on=False)
        axes.invert_yaxis()
    figure.savefig(path, dpi=80)
