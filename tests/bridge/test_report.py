import io
import re
import shutil
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge import InputError
from bridge.forecasting import votes as votes_model
from bridge.reporting import Exhibit, figures, report, sheets
from bridge.reporting.advice import advise
from bridge.reporting.findings import Findings, Goal
from bridge.reporting.runs import gather
from bridge.reporting.wording import sentence
from synthetic import Binary, simulate

ODD = '</title></h3><script>window.ran = 1</script><img src="x.png"> $\\frac{$ {{ 7 * 7 }} `<b>x</b>` ' + "long" * 40
SMALL = Binary(examples=1, dim=10, step_size=1, label_noise=0, budgets=(2, 3, 5, 10, 40), tasks=60, n=16)


def votes(**columns):
    """One sample is right half of the time, the vote of 4 in one problem of three, and pass@4 always."""
    frame = pd.DataFrame({"problem": [*"aaaabbbbcccc"], "answer": [*"777711171117"]})
    return frame.assign(correct=frame["answer"] == "7").assign(**columns)


@pytest.fixture(scope="module")
def simulated():
    return pd.concat([simulate(SMALL), simulate(SMALL.model_copy(update={"greedy": True, "n": 1}))])


@pytest.fixture(scope="module")
def written(simulated, tmp_path_factory):
    model = votes(run=ODD, budget=8, mode="forced", tokens=[5, 6] * 6, finished=[True, False, False] * 4)
    model = model.assign(problem=model["problem"] + ODD, answer=model["answer"].replace("1", ODD), question=ODD)
    model = model.assign(text=[f"reply {number} {ODD}" for number in range(12)])
    out = tmp_path_factory.mktemp("report") / "report.html"
    exhibit = Exhibit(ODD, ODD, table=pd.DataFrame({ODD: [ODD]}))
    return report(simulated, model, out=out, title=ODD, settings={ODD: {ODD: ODD}}, exhibits=[exhibit])


@pytest.fixture(scope="module")
def grid(chains):
    return chains([250, 500, 1000, 2000, 4000], problems=40)


@pytest.fixture(scope="module")
def full(grid, tmp_path_factory):
    return report(grid, out=tmp_path_factory.mktemp("report") / "report.html", tokens=9000)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, written):
    # Without the page's own policy, so that it is the escaping that is tested.
    with browser.new_context(bypass_csp=True, offline=True) as context:
        page = context.new_page()
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        page.goto(written.as_uri())
        yield page


@pytest.fixture
def shown(browser, full):
    with browser.new_context(offline=True) as context:
        page, errors = context.new_page(), []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(full.as_uri())
        yield page
        assert not errors


def test_the_page_opens_with_the_plan_in_words(shown, grid):
    choice = bridge.plan(grid, tokens=9000).choice.iloc[0]
    assert shown.locator("main section").first.locator(".answer").inner_text() == (
        f"Take the majority vote of {choice.n} samples, with a budget of {choice.budget:,} tokens each. "
        f"Expect {choice.value:.1%} accuracy on these problems (90% interval: {choice.low:.1%} to {choice.high:.1%}), "
        f"at a cost of {choice.cost:,.0f} tokens a problem."
    )
    assert shown.locator("#twin figure").count() == 4


@pytest.mark.parametrize(("section", "words"), [("measured", "measured"), ("measured", "forecast"), ("costs", "T = ")])
def test_hovering_over_a_point_shows_its_value(shown, grid, section, words):
    point = shown.locator(f"#{section} figure").first.locator(f"[data-tip*='{words}']").last
    point.scroll_into_view_if_needed()
    # Scrolling hides the tip, and its event comes before the next frame.
    shown.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box = point.bounding_box()
    shown.mouse.move(box["x"] + box["width"] / 2 + 3, box["y"] + box["height"] / 2)
    expected = {
        "measured": bridge.curves(grid, "pass", n=16),
        "forecast": bridge.forecast(grid, n=64).table,
        "T = ": bridge.forecast(grid, n=64, budget=8000).table,
    }[words]
    assert shown.locator("#tip").inner_text().startswith(f"{expected['value'].iloc[-1]:.1%}")


def test_a_tip_lies_on_the_mark_that_it_describes(shown):
    chart = shown.locator("#measured figure").first
    marks, tips = (
        np.array(chart.locator(selector).evaluate_all("(all, xy) => all.map(e => xy.map(n => +e.getAttribute(n)))", xy))
        for selector, xy in ((".plot use", ["x", "y"]), ("[data-tip]", ["cx", "cy"]))
    )
    assert len(tips) == 5 + 2 + 5
    assert np.abs(tips[:, None] - marks).max(axis=2).min(axis=1).max() < 0.1


def test_a_figure_saves_as_svg_and_png_with_its_title_and_legend(shown):
    from matplotlib.image import imread

    saved = {}
    for kind in ("svg", "png"):
        with shown.expect_download() as download:
            shown.locator("#measured figure").first.get_by_text(kind.upper()).click()
        assert download.value.suggested_filename == f"accuracy-against-samples-at-t-4-000.{kind}"
        saved[kind] = download.value.path().read_bytes()
    words = set(ElementTree.fromstring(saved["svg"]).itertext())
    assert words >= {"Accuracy against samples, at T = 4,000", "Majority vote", "Samples, N", "Table 1"}
    pixels = np.round(255 * imread(io.BytesIO(saved["png"]))[..., :3])
    assert (pixels == (0x00, 0x72, 0xB2)).all(axis=2).sum() > 2000


def saved_figure(page, width):
    """Save the first chart as SVG from a window of this width, and open the file."""
    page.set_viewport_size({"width": width, "height": 800})
    with page.expect_download() as download:
        page.locator("#measured figure").first.get_by_text("SVG").click()
    saved = page.context.new_page()
    saved.set_content(download.value.path().read_text(encoding="utf-8"))
    return saved


def test_a_saved_figure_names_its_run_whole_and_as_text(page):
    saved = saved_figure(page, width=760)
    lines = saved.locator("svg > text[font-size='12']")
    assert "".join(lines.all_text_contents()) == ODD
    assert lines.evaluate_all(
        """lines => lines.every(line => {
            const box = line.getBBox(), frame = line.ownerSVGElement.viewBox.baseVal;
            return box.x + box.width <= frame.width && box.y + box.height <= frame.height;
        })"""
    )


def test_a_title_that_wraps_on_a_phone_is_saved_whole(shown):
    saved = saved_figure(shown, width=340)
    assert saved.locator("svg > text").first.evaluate(
        "title => title.getBBox().x + title.getBBox().width <= title.ownerSVGElement.width.baseVal.value"
    )


def test_a_lost_problem_shows_a_wrong_and_a_right_reply(page):
    lost = page.locator("#stubborn details")
    assert lost.count() == 2
    assert "75.0% say" in lost.first.locator("summary").inner_text()
    assert lost.first.locator("pre").all_text_contents() == [ODD, f"reply 4 {ODD}", f"reply 7 {ODD}"]


def opening(*tables, tmp_path, **goal):
    html = report(*tables, out=tmp_path / "r.html", twin=False, **goal).read_text(encoding="utf-8")
    return " ".join(re.sub("<[^>]+>", "", html.split('<section id="answer">')[1].split("</section>")[0]).split())


def singles(right, **columns):
    """One sample for each of 200 problems."""
    return pd.DataFrame(
        {"problem": range(200), "answer": ["7"] * right + ["1"] * (200 - right), "gold": "7", **columns}
    )


@pytest.mark.parametrize(
    ("right", "cost", "goal", "greedily"),
    [
        (199, 4, {}, True),
        (190, 4, {}, False),
        (199, 4, {"accuracy": 0.995}, True),
        (199, 4, {"accuracy": 0.996}, False),  # within a point of sampling, but short of the goal
        (199, 40, {}, False),
    ],
)
def test_greedy_decoding_is_the_answer_where_it_serves_the_goal_for_less(right, cost, goal, greedily):
    sure = pd.concat([singles(200, run="a", tokens=10)] * 8)
    found = Findings(gather([sure, singles(right, run="greedy", tokens=cost)], {})[0], 0.9, Goal(**goal))
    assert (advise(found, found.plan).greedy is not None) == greedily


def test_far_better_greedy_decoding_is_the_answer_though_it_costs_a_little_more(tmp_path):
    tables = singles(100, run="a", tokens=10), singles(180, run="greedy", tokens=11)
    assert re.search("Decode greedily. That got 90.0% .* 11 tokens", opening(*tables, tokens=12, tmp_path=tmp_path))
    assert "greedily" not in opening(*tables, tokens=10, tmp_path=tmp_path)


def test_a_goal_out_of_reach_is_the_first_thing_said(tmp_path):
    words = opening(singles(100, run="a", temperature=0), accuracy=0.9, tmp_path=tmp_path)
    assert words.startswith(
        "Model a No setting in reach is expected to get 90.0%. Decode greedily. Expect 50.0% accuracy on"
    )
    assert "50.0% to 50.0%" not in words


def test_one_sample_a_problem_does_not_recommend_a_vote(tmp_path):
    words = opening(singles(150, tokens=5, prompt_tokens=95), tmp_path=tmp_path)
    assert all(part in words for part in ("Take one sample.", "100 tokens a problem", "Prompts take 95 of"))
    assert not re.search("Vote of 1|Pass@1|voting cannot fix", (tmp_path / "r.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("drawn", "most"), [(2, 2), (4, 64)])
def test_a_goal_is_not_chased_further_than_forecasts_were_validated(draw_pool, drawn, most):
    rng = np.random.default_rng(0)
    pool = draw_pool(rng.dirichlet([4, 3, 3], 60), drawn, rng)
    found = Findings(gather([pool], {})[0], 0.9, Goal(accuracy=0.999))
    assert found.plan.frontier["n"].max() <= found.most_n == most


def test_the_answer_names_the_budgets_that_the_plan_had(grid):
    interrupted = grid[(grid["budget"] < 4000) | (grid["problem"] == grid["problem"].iloc[0])]
    with pytest.warns(bridge.InputWarning):
        found = Findings(gather([interrupted], {})[0], 0.9)
        nearest = advise(found, found.plan).nearest
    assert (found.furthest_budget, nearest["budget"], nearest["problems"]) == (4000, 2000, 40)


def test_one_problem_with_a_single_sample_does_not_cap_the_answer(grid):
    thin = grid[(grid["problem"] != grid["problem"].iloc[0]) | ~grid.duplicated(["problem", "budget"])]
    with warnings.catch_warnings(action="ignore"):
        found = Findings(gather([thin], {})[0], 0.9)
        assert found.surface["n"].unique().tolist() == [1, 2, 4, 8, 16, 32, 64]
        assert found.plan.choice["n"].item() > 4
        assert found.measured["n"].unique().tolist() == [1, 2, 4, 8, 16]
        assert found.shortfall[0].startswith("Too few samples for N = 16: 1 of 40 problems.")
        assert not any("too far a reach" in note for note in found.plan.notes)
        assert set(found.backtest.cells["n"]) == {8, 16}
        assert not isinstance(found.forecasts["algorithm3"], str)


def test_the_plan_and_the_map_share_one_fit_and_the_plan_is_the_public_one(grid, monkeypatch):
    found, fitted, fit = Findings(gather([grid], {})[0], 0.9, Goal(tokens=9000)), [], votes_model._Posterior
    monkeypatch.setattr(votes_model, "_Posterior", lambda ballots: fitted.append(ballots.key) or fit(ballots))
    assert found.surface["forecast"].any()
    assert len(fitted) == len(set(fitted)) == 5
    pd.testing.assert_frame_equal(found.plan.frontier, bridge.plan(grid, tokens=9000, max_n=found.most_n).frontier)


def test_single_samples_are_tried_on_their_long_budgets(chains):
    found = Findings(gather([chains([250, 500, 1000, 2000], n=1, problems=40)], {})[0], 0.9)
    assert set(found.backtest.cells["budget"]) == {2000}


def test_the_page_does_not_say_where_files_lie(tmp_path):
    bridge.write(votes(run="a", budget=[4] * 10 + [8] * 2), tmp_path / "mine.csv")
    settings = {"a": {"model": "org/name", "problems": str(tmp_path / "sums.csv")}}
    html = report(tmp_path / "mine.csv", out=tmp_path / "r.html", settings=settings).read_text(encoding="utf-8")
    assert all(words in html for words in ("org/name", "sums.csv", "ttc report mine.csv", "Budget 8 lacks"))
    assert tmp_path.name not in html


def test_runs_are_compared_problem_by_problem(tmp_path):
    better = votes(run="b", answer="7", correct=True)
    html = report(votes(run="a"), better, out=tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<b>+66.7 points</b>" in html
    assert 'data-runs="[&#34;Run 1: a&#34;, &#34;Run 2: b&#34;]"' in html


def test_the_size_does_not_follow_the_replies(tmp_path):
    problems = np.arange(3000).repeat(2)
    samples = pd.DataFrame({"problem": problems, "answer": "1" * 5000, "correct": False, "text": "<" * 20_000})
    assert report(samples, out=tmp_path / "r.html", twin=False).stat().st_size < 1_000_000


def test_the_page_needs_nothing_else_and_text_stays_text(page, written):
    assert page.requested == [written.as_uri()]
    assert (page.locator("script").count(), page.locator("img").count(), page.evaluate("window.ran")) == (1, 0, None)
    assert page.title() == page.locator("h1").text_content() == page.locator("h3 bdi").first.text_content() == ODD
    assert page.locator(".settings dd").text_content() == ODD
    ids = page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
    assert len(ids) == len(set(ids))


def test_the_model_stands_above_the_simulation_with_its_numbers(page):
    model, simulation = page.locator("#measured article").all()
    assert model.bounding_box()["y"] < simulation.bounding_box()["y"]
    assert model.locator(".tile b").all_inner_texts() == ["50.0%", "33.3%", "100.0%"]
    assert "Budget mode: forced" in model.inner_text()
    health = page.locator("#health tbody tr").first.inner_text()
    assert health.split() == ["8", "12", "5.5", "66.7%", "0.0%", "0.0%", "68.8%"]
    assert simulation.locator("figcaption").filter(has_text="Greedy").count() == 2
    assert page.locator("#held-back article").last.locator("figure", has_text="Algorithm 3").count() == 1


@pytest.mark.parametrize("width", [340, 760, 1280])
def test_nothing_overflows_and_every_label_is_legible(page, shown, width):
    for one in (page, shown):
        check_layout(one, width)


def check_layout(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for plot in page.locator(".plot").all():
        boxes = plot.evaluate("plot => [...plot.querySelectorAll('text')].map(t => t.getBoundingClientRect().toJSON())")
        boxes = [box for box in boxes if box["width"]]  # A dense, narrow map leaves its numbers to hovering.
        assert len(boxes) > 4
        for index, a in enumerate(boxes):
            assert a["height"] >= 9
            assert 0 <= a["left"] < a["right"] <= width
            for b in boxes[:index]:
                assert (
                    a["right"] <= b["left"]
                    or b["right"] <= a["left"]
                    or a["bottom"] <= b["top"]
                    or b["bottom"] <= a["top"]
                )


def test_stars_are_the_forecasts_and_rings_the_truth(simulated):
    found = Findings(gather([simulated], {})[0], 0.9)
    chart = next(
        chart for chart in figures.held_back(found.backtest.cells, found.backtest.seen) if chart.title == "Algorithm 3"
    )
    drawn = {}
    for line in sheets.draw([chart]).axes[0].lines:
        if line.get_color() == figures.N_COLOURS[0]:
            drawn[line.get_marker(), line.get_markerfacecolor() == "white"] = line.get_xydata()
    hidden = found.backtest.cells.query("method == 'algorithm3' and n == 16")
    measured = bridge.curves(simulate(SMALL), n=16)[["budget", "value"]].to_numpy(float)
    np.testing.assert_allclose(drawn["*", False], hidden[["budget", "value"]].to_numpy(float))
    np.testing.assert_allclose(np.concatenate([drawn["o", False], drawn["o", True]]), measured)


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (votes().head(1), "No trial is possible"),
        (votes(budget=[4] * 10 + [8] * 2), "Algorithm 3: no fit"),
        (votes().drop(columns="answer"), "there is no vote"),
        (votes(answer=None, correct=False), "0.0%"),
        (votes(budget=[0, 0, 4, 4] * 3), "Accuracy against samples, at T = 4"),
        (votes(budget=[1, 2, 3, 4] * 3), "Accuracy against budget"),
        (votes(budget=[4] * 10 + [8] * 2), "cannot be compared"),
        (pd.concat([votes(run="a", budget=4), votes(run="greedy", budget=[4] * 10 + [8] * 2)]), "cannot be compared"),
    ],
)
def test_thin_tables_get_a_report_that_says_what_is_missing(samples, words, tmp_path):
    html = report(samples, out=tmp_path / "r.html").read_text(encoding="utf-8")
    assert words in html
    assert not re.search(r"\bnan\b|&lt;NA|\bNone\b", html)


def test_a_message_is_escaped_and_its_code_is_set_as_code():
    assert sentence("no `<b>` & no fit") == "No <code>&lt;b&gt;</code> &amp; no fit."


def test_a_baseline_is_drawn_only_with_its_own_run():
    def pairs(*tables):
        return {run.label: run.greedy and run.greedy.label for run in gather(tables, {})}

    a, b = votes(run="a, temperature 1"), votes(run="b, temperature 1")
    assert pairs(a, b, votes(run="b, greedy")) == {"a, temperature 1": None, "b, temperature 1": "b, greedy"}
    assert pairs(a, votes(run="greedy")) == {"a, temperature 1": "greedy"}
    assert pairs(a, b, votes(run="greedy")) == dict.fromkeys(["a, temperature 1", "b, temperature 1", "greedy"])
    assert pairs(a, votes(run="a, greedy").head(4)) == dict.fromkeys(["a, temperature 1", "a, greedy"])


def test_sources_with_one_label_never_vote_together():
    runs = gather([votes(run="x"), votes(run="x")], {})
    assert [len(run.samples) for run in runs] == [12, 12]
    assert runs[0].label != runs[1].label


def test_only_a_report_is_replaced(tmp_path):
    path = report(votes(), out=tmp_path / "r.html", title="First")
    assert "Second" in report(votes(), out=path, title="Second").read_text(encoding="utf-8")
    path.write_text("mine")
    with pytest.raises(InputError, match="is not a report"):
        report(votes(), out=path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
