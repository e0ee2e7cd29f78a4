import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from llm_eval import Sampling
from llm_eval.engines import launcher

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def model():
    """A folder, since each of SGLang's processes would spend seconds asking the Hub about a name."""
    return snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors", "*.txt"])


@pytest.fixture(scope="session")
def python():
    """The interpreter that has SGLang, which the launcher is told to use."""
    path = Path(os.environ.get("TTC_TEST_SGLANG_PYTHON", HERE.parents[1] / ".venv-sglang/bin/python")).absolute()
    if not path.is_file():
        pytest.fail(f"There is no {path}. Run `make test-sglang`, or set TTC_TEST_SGLANG_PYTHON.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TTC_SGLANG_COMMAND", shlex.join([str(path), str(HERE / "launch.py")]))
        yield path


@pytest.fixture(scope="session")
def server(python, model, tmp_path_factory):
    with launcher.serve(Sampling(model=model), tmp_path_factory.mktemp("sglang") / "server.log") as running:
        yield running


@pytest.fixture(scope="session")
def members(python):
    """List the living processes of a group, each with the addresses on which it listens."""
    script = """if True:
        import json, os, psutil, sys
        found = {}
        for process in psutil.process_iter():
            try:
                if os.getpgid(process.pid) == int(sys.argv[1]) and process.status() != "zombie":
                    found[process.pid] = [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
            except (ProcessLookupError, psutil.NoSuchProcess):
                pass
        print(json.dumps(found))
    """
    return lambda group: json.loads(subprocess.check_output([python, "-c", script, str(group)]))
