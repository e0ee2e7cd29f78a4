import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

import synthetic
from synthetic import Binary, Continuous, risks, simulate
from synthetic.pretraining import Regression, pretrain

# Large enough that BLAS would split its work.
DIGEST = """
import hashlib
import synthetic
from synthetic import *
wide = Continuous(examples=300, dim=400, spectrum="power:1", step_size=0.1, budgets=(3,), tasks=2, n=200)
pairs = Binary(dim=30, sparsity=2, budgets=(1, 2000), tasks=2, n=500)
tables = [risks(wide), risks(wide.but(noise="linear")), trace(wide), simulate(pairs), exact(pairs), gaps(pairs)]
print([hashlib.sha256(table.to_csv().encode()).hexdigest() for table in tables])
"""


def test_a_seed_gives_the_same_bits_whatever_the_number_of_threads():
    def digest(threads):
        limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], threads)
        return subprocess.check_output([sys.executable, "-c", DIGEST], env=os.environ | limits, text=True)

    assert digest("1") == digest("4")


def test_an_install_where_nothing_can_be_written(tmp_path):
    package = shutil.copytree(
        Path(synthetic.__file__).parent, tmp_path / "synthetic", ignore=shutil.ignore_patterns("__pycache__")
    )
    blocked = package / "pretraining" / "__pycache__"
    blocked.touch()  # A file where a folder is needed stops even root.
    code = (
        "import sys, synthetic; synthetic.exact(synthetic.Binary(tasks=2)); assert 'numba' not in sys.modules;"
        "from synthetic.pretraining import *; print(pretrain(Regression(), tasks=9).sum(), synthetic.__file__)"
    )
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | nowhere, text=True)
    assert found.strip() == f"{pretrain(Regression(), tasks=9).sum()} {package / '__init__.py'}"


@pytest.mark.parametrize(
    ("run", "settings"),
    [
        (risks, Continuous(tasks=2, n=16)),
        (risks, Continuous(tasks=2, n=16, noise="linear")),
        (risks, Continuous(tasks=2, n=16, noise=lambda xi, w: xi)),
        (simulate, Binary(dim=60, sparsity=2, tasks=2)),
        (simulate, Binary(dim=60, sparsity=3, tasks=2)),
    ],
)
def test_memory_does_not_grow_with_the_budget(run, settings):
    def peak(budget):
        tracemalloc.start()
        run(settings.but(budgets=(budget,)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(50)  # fills the caches
    assert peak(500) < 1.1 * peak(50)
