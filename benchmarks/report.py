"""The table and the chart."""

import dataclasses
import re
from pathlib import Path

from measure import best_time
from peers import Contenders

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


@dataclasses.dataclass
class Row:
    name: str
    target: float = 1
    work: tuple[float, float] = (0, 0)
    seconds: dict[str, float] = dataclasses.field(default_factory=dict)
    errors: dict[str, float] = dataclasses.field(default_factory=dict)
    memory: dict[str, int] = dataclasses.field(default_factory=dict)

    @property
    def fastest_peer(self) -> str:
        return min((who for who in self.seconds if who != "pcakit"), key=self.seconds.__getitem__)

    @property
    def ratio(self) -> float:
        return self.seconds[self.fastest_peer] / self.seconds["pcakit"]

    def time_again(self, contenders: Contenders, budget: float = 0.3) -> None:
        """Keep each one's best time. A slow peer far behind the fastest is timed only once."""
        for who, call in contenders.items():
            if self.seconds[who] < max(1, min(5, 2 * self.seconds[self.fastest_peer])):
                self.seconds[who] = min(self.seconds[who], best_time(call, budget))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(rows: list[Row], limits: tuple[float, float]) -> str:
    lines = [
        "| Job | pcakit, ms | Fastest peer, ms | Ratio | Target | Error: pcakit / peer "
        "| Extra MB: pcakit / peer | Share of limit | Other peers, ms |",
        "|---|--:|---|--:|--:|---|---|--:|---|",
    ]
    for row in rows:
        both = "pcakit", row.fastest_peer
        times = {who: figure(1e3 * seconds) for who, seconds in row.seconds.items()}
        least = max(amount / limit for amount, limit in zip(row.work, limits, strict=True))
        cells = [
            row.name,
            times["pcakit"],
            f"{both[1]} {times[both[1]]}",
            f"**{figure(row.ratio)}×**",
            f"{row.target:,g}×{'' if row.ratio >= row.target else ' (missed)'}",
            " / ".join(f"{row.errors[who]:.0e}" for who in both),
            " / ".join(f"{max(row.memory[who], 0) / 1e6:,.0f}" for who in both),
            f"{least / row.seconds['pcakit']:.0%}",
            ", ".join(f"{who} {time}" for who, time in times.items() if who not in both),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def publish(section: str, text: str, page: Path = PAGE) -> None:
    """Replace a marked section of a page."""
    pattern = re.compile(rf"(<!-- {section} -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(pattern.sub(lambda match: f"{match[1]}{text}\n{match[2]}", page.read_text()))


def draw(rows: list[Row]) -> None:
    from matplotlib.figure import Figure

    chart = Figure(figsize=(8.5, 0.26 * len(rows) + 1), layout="constrained")
    ax = chart.subplots()
    names, ratios = [row.name for row in rows], [row.ratio for row in rows]
    ax.barh(names, [ratio - 1 for ratio in ratios], left=1, color="#0072B2", label="measured")
    ax.plot(
        [row.target for row in rows], names, "|", color="#E69F00", ms=11, mew=2.5, label="target"
    )
    for i, row in enumerate(rows):
        ax.text(1.12 * max(row.ratio, row.target, 1), i, f"{figure(row.ratio)}×", va="center")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(
        xscale="log",
        xlabel="speed, as a multiple of the fastest peer's",
        xlim=(0.4, 4 * max(ratios)),
    )
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.xaxis.set_major_formatter("{x:,g}×")
    ax.legend(loc="upper right", frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    chart.savefig(PAGE.parent / "images" / "speed.png", dpi=100)
