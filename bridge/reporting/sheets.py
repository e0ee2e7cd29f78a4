"""Charts side by side, with titles and legends, as a matplotlib figure or a picture file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.reporting.charts import DARK, INK, STYLES, Chart
from bridge.reporting.maps import Map

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Panel = Chart | Map


def draw(panels: Sequence[Panel], *, columns: int = 2, figure: "Figure | None" = None) -> "Figure":
    """Lay panels out in rows of `columns`, on `figure` or on a new one that pyplot knows nothing of."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    figure = figure or Figure()
    figure.set_size_inches(5.2 * columns, 4.3 * rows)
    figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.12)
    for place, panel in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, place)
        panel.draw(axes)
        axes.set_title(panel.title, loc="left", size=11, weight="bold", color=DARK, pad=10, parse_math=False)
        if named := [series for series in panel.series if series.label]:
            legend = axes.legend(
                [Line2D([], [], color=series.colour, **STYLES[series.mark]) for series in named],
                [series.label for series in named],
                loc="upper center",
                bbox_to_anchor=(0.5, -0.2),
                ncols=max(1, min(4, 66 // (6 + max(len(series.label) for series in named)))),
                frameon=False,
                fontsize=9,
                labelcolor=INK,
                columnspacing=1.2,
            )
            for text in legend.get_texts():
                text.set_parse_math(False)
    return figure


def save(panels: Sequence[Panel], path: Path, *, columns: int = 2) -> None:
    """Write a picture in the format that the path's suffix names: .png, .svg or .pdf."""
    import matplotlib.style

    with matplotlib.style.context("default"):
        draw(panels, columns=columns).savefig(path, dpi=150)
