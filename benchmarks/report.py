"""Each job's results, the tables and the chart."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

from jobs import Job
from measure import answer_and_time, best_time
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

    def first_turn(self, who: str, job: Job, budget: float = 0) -> None:
        """Time one contender and check its answer. An answer that is a function is called later."""
        answer, self.seconds[who] = answer_and_time(job.contenders[who], budget)
        self.errors[who] = job.error(answer() if callable(answer) else answer)

    def time_again(self, contenders: Contenders, budget: float = 0.3) -> None:
        """Keep each one's best time. A slow peer far behind the fastest is timed only once."""
        for who, call in contenders.items():
            if self.seconds[who] < max(1, min(5, 2 * self.seconds[self.fastest_peer])):
                self.seconds[who] = min(self.seconds[who], best_time(call, budget))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


COLUMNS = "| Job | pcakit, ms | Fastest peer, ms | Ratio | Target | Error: pcakit / peer |"
ALIGNMENT = "|---|--:|---|--:|--:|---|"


def cells_of(row: Row) -> list[str]:
    """What goes under `COLUMNS`."""
    peer = row.fastest_peer
    return [
        row.name,
        figure(1e3 * row.seconds["pcakit"]),
        f"{peer} {figure(1e3 * row.seconds[peer])}",
        f"**{figure(row.ratio)}×**",
        f"{row.target:,g}×{'' if row.ratio >= row.target else ' (missed)'}",
        f"{row.errors['pcakit']:.0e} / {row.errors[peer]:.0e}",
    ]


def table(rows: list[Row], limits: tuple[float, float]) -> str:
    lines = [
        f"{COLUMNS} Extra MB: pcakit / peer | Share of limit | Other peers, ms |",
        f"{ALIGNMENT}---|--:|---|",
    ]
    for row in rows:
        both = "pcakit", row.fastest_peer
        least = max(amount / limit for amount, limit in zip(row.work, limits, strict=True))
        others = {who: seconds for who, seconds in row.seconds.items() if who not in both}
        cells = [
            *cells_of(row),
            " / ".join(f"{max(row.memory[who], 0) / 1e6:,.0f}" for who in both),
            f"{least / row.seconds['pcakit']:.0%}",
            ", ".join(f"{who} {figure(1e3 * seconds)}" for who, seconds in others.items()),
        ]
        lines.append(line(cells))
    return "\n".join(lines)


def long_table(rows: list[Row]) -> str:
    means = (
        f"The geometric mean of the ratios is {geometric_mean(row.ratio for row in rows):.2f}×, "
        f"and that of the targets {geometric_mean(row.target for row in rows):.2f}×."
    )
    return "\n".join([COLUMNS, ALIGNMENT, *(line(cells_of(row)) for row in rows), "", means])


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
