"""Studies against the mock server, whose fixtures are in this folder."""

import pytest
from typer.testing import CliRunner

from bridge.cli import app
from llm_eval import read_run


@pytest.fixture
def study(mock, settings, tmp_path):
    def study():
        base, out = settings(), tmp_path / "out"
        (tmp_path / "s.toml").write_text(
            f"[sampling]\nmodel = '{base.model}'\nserver = '{base.server}'\nproblems = '{base.problems}'\n"
            "mode = 'capped'\nbudgets = [20]\nn = 8\nretries = 0\nconcurrency = 1\n"
            "[simulation]\ntasks = 5\nn = 2\nbudgets = [1]"
        )
        result = CliRunner().invoke(app, ["study", str(tmp_path / "s.toml"), "--out", str(out)], catch_exceptions=False)
        page = (out / "report.html").read_text(encoding="utf-8") if (out / "report.html").exists() else None
        return result.exit_code, result.stderr, page

    mock.write = lambda text, rng: rng.choice([r"\boxed{7}", r"\boxed{8}"])
    return study


def test_a_failed_request_leaves_a_report_of_the_rest_and_a_rerun_completes_it(mock, study, tmp_path):
    mock.fault = lambda request: (500, "out of luck") if len(mock.requests) == 1 else None
    status, said, page = study()
    assert status == 1
    for part in "out of luck", "1 of 24 samples are missing", "report.html":
        assert part in said
    assert [len(read_run(tmp_path / "out" / name)) for name in ("samples", "greedy")] == [23, 3]
    assert "were whole: samples." in page
    assert "Its greedy baseline" in page
    assert mock.address not in page

    status, _, page = study()
    assert (status, len(mock.requests)) == (0, 24 + 3 + 1)
    assert "incomplete" not in page


def test_a_baseline_that_cannot_start_leaves_a_report_of_the_samples(mock, study):
    mock.fault = lambda request: mock.info.clear() if len(mock.requests) == 24 else None
    status, said, page = study()
    assert (status, "HTTP 404" in said) == (1, True)
    assert "were whole: greedy." in page
    assert "tiny, problems" in page


def test_a_server_that_shuts_us_out_is_not_asked_again_and_biased_samples_are_not_reported(mock, study):
    mock.fault = lambda request: (401, {}) if len(mock.requests) > 5 else None
    status, said, page = study()
    assert (status, page, len(mock.requests)) == (1, None, 6)
    assert said.count("denied access") == 1
    assert "No sample can be reported yet" in said
