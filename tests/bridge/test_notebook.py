import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import bridge

ODD = "<script>x</script> $\\frac{$"


@pytest.fixture(scope="module")
def samples(chains):
    return chains([500, 1000, 2000], n=8, problems=30).assign(run=ODD)


def drawn(figure):
    figure.canvas.draw()
    return np.concatenate([line.get_ydata() for axes in figure.axes for line in axes.lines])


@pytest.mark.parametrize(
    ("result", "table", "column"),
    [
        (lambda samples: bridge.forecast(samples, n=[16, 64]), "table", "value"),
        (lambda samples: bridge.plan(samples, tokens=9000), "frontier", "value"),
        (bridge.diagnose, "summary", "misled"),
    ],
)
def test_a_result_shows_its_tables_and_plots_them(samples, result, table, column):
    result = result(samples)
    values = getattr(result, table)[column]
    html = result._repr_html_()
    assert f"{values.iloc[-1]:.6g}" in html
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    figure = result.plot()
    assert np.isin(values, drawn(figure)).all()
    assert figure.get_suptitle() == ODD


def test_a_backtest_plots_each_method(samples):
    result = bridge.backtest(samples)
    titles = [axes.get_title("left") for axes in result.plot().axes]
    assert titles[0] == "Default forecast"
    assert len(titles) == result.cells.query("hidden == 'corner'")["method"].nunique()


def test_curves_plot_themselves_and_stay_a_plain_table(samples):
    curves = bridge.curves(samples)
    assert np.isin(curves["value"], drawn(curves.plot())).all()
    assert curves.plot(x="n", y="tokens").lines[0].get_ydata().tolist() == curves["tokens"].tolist()
    assert curves.plot.scatter(x="n", y="value").collections
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(curves)), curves)


def test_long_labels_stay_within_their_panels(samples):
    label = "SmolLM2-360M-Instruct, arithmetic, forced, temperature 1, answer_tokens 6, "
    figure = bridge.curves(pd.concat([samples.assign(run=label + "a"), samples.assign(run=label + ODD)])).plot()
    FigureCanvasAgg(figure).draw()
    boxes = [axes.get_tightbbox() for axes in figure.axes]
    assert all(box.x1 <= figure.bbox.x1 and box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_comparison_plots_the_difference(samples):
    table = bridge.compare(samples, samples.assign(correct=True, answer=0, run="b"))
    figure = table.plot()
    assert np.isin(table["difference"], drawn(figure)).all()
    assert figure.get_suptitle() == f"First: {ODD}\nSecond: b"
    assert set(table["mode"]) == {"forced"}
