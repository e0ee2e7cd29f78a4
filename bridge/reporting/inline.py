"""A chart as SVG inside a page, with a target on each point for the page's hover text."""

import io
import re

from markupsafe import Markup

from bridge.reporting.sheets import Panel

WIDTH, HEIGHT = 388.8, 259.2  # points
_UNWANTED = r'<metadata>.*?</metadata>|<style.*?</style>|(?<=<g) id="[^"]*"|font(?!-size: 8px)[a-z-]*: [^;"]*;? ?'


def svg(panel: Panel, name: str) -> Markup:
    """An element that takes its size and font from the page. `name` keeps its ids apart from other charts'."""
    import matplotlib.style
    from matplotlib.figure import Figure

    buffer = io.StringIO()
    with matplotlib.style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": name}]):
        figure = Figure(figsize=(WIDTH / 72, HEIGHT / 72), dpi=72)
        axes = figure.add_axes((0.115, 0.165, 0.845, 0.8))
        panel.draw(axes)
        if axes.get_ylabel():
            axes.set_position((0.16, 0.165, 0.8, 0.8))
        figure.savefig(buffer, format="svg", transparent=True)
    drawing = buffer.getvalue()
    drawing = re.sub(_UNWANTED, "", drawing[drawing.index("<svg") : drawing.rindex("</svg>")], flags=re.DOTALL)
    drawing = re.sub(r"\s+", " ", re.sub(r' (width|height)="[\d.]+pt"', "", drawing))
    targets = (
        Markup('<circle cx="{:.1f}" cy="{:.1f}" r="5" fill="none" data-tip="{}"/>').format(x, HEIGHT - y, tip.text)
        for tip in panel.tips()
        for x, y in [axes.transData.transform((tip.x, tip.y))]
    )
    return (
        Markup(drawing.replace("<svg", '<svg stroke-linejoin="round"', 1)) + Markup().join(targets) + Markup("</svg>")
    )
