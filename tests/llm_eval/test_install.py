"""Install the product as a stranger would, and use it away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv"]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the files as they are now, without what git ignores."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "test", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--python", sys.executable, "--out-dir", folder, source, cwd=folder)  # by way of an sdist
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_product_and_nothing_else(source, wheel):
    files = run("git", "ls-files", "bridge", "llm_eval", "synthetic", "prompts", cwd=source).splitlines()
    expected = {f"llm_eval/{name}" if name.startswith("prompts/") else name for name in files}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_main_job_runs_beside_a_prompts_file(origin, source, wheel, mock, tokenizer_folder, tmp_path):
    run(*UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    python, ttc = tmp_path / "env/bin/python", tmp_path / "env/bin/ttc"
    requirement = wheel if origin == "wheel" else f"git+{source.as_uri()}"
    run(*UV, "pip", "install", "--python", python, "-c", ROOT / "requirements.lock", requirement, cwd=tmp_path)
    (tmp_path / "prompts.py").write_text("MINE = True\n")

    settings = f"model={str(tokenizer_folder)!r}, server={mock.address!r}, problems='arithmetic', limit=3, n=2"
    script = f"""
import importlib.util, bridge, llm_eval, prompts
assert prompts.MINE and not importlib.util.find_spec("torch") and "site-packages" in bridge.__file__
llm_eval.sample(llm_eval.Sampling({settings}, budgets=(8, 16)), "run")
assert llm_eval.grade(r"\\boxed{{(x+1)^2}}", "x^2+2x+1").correct
"""
    run(python, "-c", script, cwd=tmp_path)
    assert len(json.loads(run(ttc, "curves", "run", "--json", cwd=tmp_path))) == 4
    forecast = json.loads(run(ttc, "forecast", "example", "--n", "256", "--json", cwd=tmp_path))
    assert forecast[0]["value"] < forecast[-1]["value"] < 1
    run(ttc, "report", "example", cwd=tmp_path)
    assert "Take the <b>majority vote of" in (tmp_path / "report.html").read_text(encoding="utf-8")
