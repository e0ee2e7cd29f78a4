import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from bridge.cli import app
from synthetic import pretraining
from synthetic.continuous import Noisy

OPTIONS = "--dim 2 --examples 6 --spectrum power:1 --signal 2 --label-noise 0.5 --seed 3"
SETTINGS = pretraining.Regression(dim=2, examples=6, spectrum="power:1", signal=2, label_noise=0.5, seed=3)
TRAINING = pretraining.Training(steps=3, batch=4, learning_rate=0.02)
TRAIN = "--steps 3 --batch 4 --learning-rate 0.02 --device cpu --quiet"


def run(line):
    return CliRunner().invoke(app, ["simulate", *line.split()], catch_exceptions=False)


@pytest.mark.parametrize(
    ("line", "function", "options"),
    [
        (
            "pretraining --tasks 10,50 --repeats 3 --step-size 0.001",
            pretraining.pretraining_risks,
            {"tasks": [10, 50], "repeats": 3, "step_size": 0.001},
        ),
        (
            f"context --lengths 5,9 --tasks 20 --train softmax,transformer {TRAIN}",
            pretraining.context_risks,
            {"lengths": [5, 9], "tasks": 20, "train": pretraining.MODELS, "training": TRAINING},
        ),
        ("levels --factor 9 --tasks 20", pretraining.levels, {"factor": 9, "tasks": 20}),
        (
            f"layer --budgets 1,3 --noise linear --noise-variance 0.1 --n 2 --tasks 5 {TRAIN}",
            pretraining.decoding_risks,
            {"training": TRAINING, "budgets": [1, 3], "sampler": Noisy("linear", 0.1), "n": 2, "tasks": 5},
        ),
    ],
    ids=["pretraining", "context", "levels", "layer"],
)
def test_a_command_prints_and_writes_what_python_returns(line, function, options, tmp_path):
    result, expected = run(f"{line} {OPTIONS} --json --out {tmp_path}/t.parquet"), function(SETTINGS, **options)
    assert [row["risk"] for row in json.loads(result.stdout)] == expected["risk"].tolist()
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), expected)
    assert "Training" not in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pretraining --step-size 5", "SGD diverges"),
        ("context --steps 10", "need a model to train"),
        ("levels --train lstm", "not 'lstm'"),
        ("layer --dim 0", "dim"),
    ],
)
def test_a_bad_request_is_explained(line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
