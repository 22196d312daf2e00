"""The chart of the results: every case beside its best peer, by family."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

# The page shows through, so each colour must be legible on both white and black.
_INK, _AHEAD, _BEHIND = "#7d8590", "#2f81f7", "#db6d28"
_STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
    "font.size": 10,
    "svg.fonttype": "none",
    "svg.hashsalt": "opsx",
}


def draw(panels: Mapping[str, Mapping[str, Sequence[float]]], path: Path) -> None:
    """Draw a panel for each device, from the ratios of each family's cases."""
    families = sorted({name for panel in panels.values() for name in panel if panel[name]})
    with matplotlib.rc_context(_STYLE):
        figure = Figure((2 + 4 * len(panels), 1.3 + 0.26 * len(families)), layout="constrained")
        row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (title, panel) in zip(row, panels.items(), strict=True):
            for height, family in enumerate(families):
                if ratios := panel.get(family):
                    mean = statistics.geometric_mean(ratios)
                    axes.barh(height, mean - 1, 0.7, left=1, color=_AHEAD if mean >= 1 else _BEHIND)
                    axes.scatter(ratios, [height] * len(ratios), 9, _INK, linewidths=0, zorder=3)
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}x" if x >= 1 else f"1/{1 / x:g}")
            axes.axvline(1, color=_INK, linewidth=1)
            axes.grid(axis="x", color=_INK, alpha=0.2)
            axes.set_title(title, fontsize=10, fontweight="bold")
            axes.set_yticks(range(len(families)), families)
            axes.set_ylim(len(families) - 0.4, -0.6)
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        figure.supxlabel(
            "opsx's speed over its best peer's. Bars: geometric means. Dots: cases.", fontsize=10
        )
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, transparent=True, metadata={"Date": None})
