"""The benchmark's figures as a table and a chart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

from loadtest.contenders import RANVIER
from loadtest.workloads import Ratio, Workload


@dataclass(frozen=True)
class Result:
    workload: Workload
    figures: dict[str, list[float]]  # by contender, one for each round

    @property
    def medians(self) -> dict[str, float]:
        """The best first."""
        ranked = sorted(self.figures, key=lambda name: median(self.figures[name]), reverse=not self.workload.is_latency)
        return {name: median(self.figures[name]) for name in ranked}

    def by_round(self, ratio: Ratio) -> list[float]:
        """Round by round, so that a slow spell of the machine touches both sides. Above 1, Ranvier is ahead."""
        pairs = zip(self.figures[ratio.of or RANVIER], self.figures[ratio.to], strict=True)
        return sorted(theirs / ours if self.workload.is_latency else ours / theirs for ours, theirs in pairs)

    def verdicts(self) -> Iterator[str]:
        for ratio in self.workload.ratios:
            if ratio.to in self.figures:
                rounds, outcome = self.by_round(ratio), ""
                if ratio.target:
                    outcome = f"; target {ratio.target:.3g}, {'met' if median(rounds) >= ratio.target else 'missed'}"
                whose = f"{ratio.of}: " if ratio.of else ""
                yield f"{whose}**{median(rounds):.2f}x** {ratio.to} ({rounds[0]:.2f}-{rounds[-1]:.2f}{outcome})"


def table(results: Sequence[Result]) -> str:
    lines = ["| Work | Ranvier | Ratio (range; target) | The others |", "|---|---|---|---|"]
    for result in results:
        workload, medians = result.workload, result.medians
        ours = f"{medians.pop(RANVIER):,.0f} {workload.unit}"
        others = "; ".join(f"{name} {value:,.0f}" for name, value in medians.items())
        lines.append(f"| {workload.title} | {ours} | {'<br>'.join(result.verdicts())} | {others} |")
    for result in results[:1]:
        if "BentoML" in result.figures:
            times = median(result.by_round(Ratio("BentoML")))
            lines.append(f"\nIn the first row, Ranvier does {times:.0f}x plain BentoML.")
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
