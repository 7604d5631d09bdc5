"""The training benchmark's table and chart."""

from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

OURS = "leafwise"
# A peer counts as the fastest only if its test loss is within this of LightGBM's.
LOSS_TOLERANCE = 1.05


class Result(NamedTuple):
    seconds: float
    loss: float
    megabytes: float

    def counts(self, lightgbm: Result | None) -> bool:
        return lightgbm is None or self.loss <= lightgbm.loss * LOSS_TOLERANCE


Results = dict[str, Result]
Table = dict[str, dict[int, Results]]


def fastest_peer(results: Results) -> str | None:
    peers = [
        library
        for library, result in results.items()
        if not library.startswith(OURS) and result.counts(results.get("lightgbm"))
    ]
    return min(peers, key=lambda library: results[library].seconds, default=None)


def lead(results: Results, over: str | None, ours: str = OURS) -> float | None:
    if over not in results or ours not in results:
        return None
    return results[over].seconds / results[ours].seconds


def ratios(by_threads: dict[int, Results]) -> dict[str, float | None]:
    most = by_threads[max(by_threads)]
    one = by_threads.get(1, {})
    best = fastest_peer(most)
    return {
        "Lead": lead(most, best),
        "On 1 thread": lead(one, fastest_peer(one)),
        "With AVX2": lead(most, best, f"{OURS}-avx2"),
        "Over LightGBM": lead(most, "lightgbm"),
        "Portable, over LightGBM": lead(most, "lightgbm", f"{OURS}-portable"),
        "Gain from threads": one[OURS].seconds / most[OURS].seconds if one else None,
    }


def print_table(table: Table) -> None:
    def print_row(*cells: str) -> None:
        print(f"| {' | '.join(cells)} |")

    def times(ratio: float | None) -> str:
        return f"{ratio:.1f}" if ratio else ""

    leads = {name: ratios(by_threads) for name, by_threads in table.items()}
    columns = list(next(iter(leads.values())))
    print_row("Workload", "Seconds", "Fastest peer", *columns, "Loss", "MB (LightGBM)")
    print("|---|--:|---|" + "--:|" * (len(columns) + 2))
    losses = []
    for name, by_threads in table.items():
        results = by_threads[max(by_threads)]
        ours, lightgbm = results[OURS], results.get("lightgbm")
        loss, memory = "", f"{ours.megabytes:.0f}"
        if lightgbm:
            losses.append(ours.loss / lightgbm.loss)
            loss, memory = f"{losses[-1] - 1:+.1%}", f"{memory} ({lightgbm.megabytes:.0f})"
        peer = fastest_peer(results) or ""
        print_row(
            name, f"{ours.seconds:.3g}", peer, *map(times, leads[name].values()), loss, memory
        )
    known = [[row[column] for row in leads.values() if row[column]] for column in columns]
    means = [times(geometric_mean(values) if values else None) for values in known]
    mean_loss = f"{geometric_mean(losses) - 1:+.1%}" if losses else ""
    print_row("Geometric mean", "", "", *means, mean_loss, "")


def draw_chart(table: Table, path: Path) -> None:
    from matplotlib.figure import Figure

    leads = [ratios(by_threads) for by_threads in table.values()]
    figure = Figure(figsize=(7, 1.2 + 0.28 * len(table)), layout="constrained")
    axes = figure.subplots()
    for column, label, color in (
        ("Over LightGBM", "LightGBM", "#b8c4d0"),
        ("Lead", "the fastest peer", "#1f5f99"),
    ):
        axes.barh(list(table), [row[column] or 0 for row in leads], color=color, label=label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Times as fast, from the data to a model", xlim=(0.8, None))
    ticks = [tick for tick in (1, 2, 3, 5, 10, 20, 50) if tick < axes.get_xlim()[1]]
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.margins(y=0.01)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(title="Compared with", frameon=False)
    figure.savefig(path, dpi=100)
