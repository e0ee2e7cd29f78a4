import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tenacity

from llm_eval import Sampling, read_run, sample


@pytest.fixture(scope="session")
def tokenizer():
    """One token for each byte. Like Llama 3's, it adds a BOS, and so does its chat format."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    symbols = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    bytewise = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    chat = "<s>User: {{ messages[0].content }} Model:"
    return PreTrainedTokenizerFast(tokenizer_object=bytewise, bos_token="<s>", eos_token="</s>", chat_template=chat)


@pytest.fixture(scope="session")
def tokenizer_folder(tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "tiny"
    tokenizer.save_pretrained(folder)
    return folder


class MockSGLang(ThreadingHTTPServer):
    """Speaks SGLang's native API. `write` plays the model, and `fault` can answer in its place."""

    request_queue_size = 256

    def __init__(self, tokenizer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tokenizer, self.requests, self.authorizations = tokenizer, [], set()
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.info = {"/get_model_info": {"model_path": "/models/tiny"}}
        self.write = lambda text, rng: "7}$" if text.endswith("{") else "".join(rng.choices("abcdefgh ", k=5000))
        self.fault = lambda request: None

    def generate(self, request):
        how = request["sampling_params"]
        text = self.write(self.tokenizer.decode(request["input_ids"]), random.Random(how["sampling_seed"]))
        finish = {"type": "stop", "matched": 1}
        for stop in how["stop"]:
            if stop in text:
                text, finish = text[: text.index(stop) + len(stop)], {"type": "stop", "matched": stop}
        ids = self.tokenizer.encode(text, add_special_tokens=False) + [1] * (finish["matched"] == 1)
        if len(ids) > how["max_new_tokens"]:
            ids, finish = ids[: how["max_new_tokens"]], {"type": "length", "length": how["max_new_tokens"]}
        return 200, {"output_ids": ids, "meta_info": {"finish_reason": finish, "completion_tokens": len(ids)}}

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose.


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200 if self.path in self.server.info else 404, self.server.info.get(self.path))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.authorizations.add(self.headers["Authorization"])
        self.reply(*(self.server.fault(request) or self.server.generate(request)))

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(tokenizer, monkeypatch):
    monkeypatch.setattr("llm_eval.engines.sglang.BACK_OFF", tenacity.wait_fixed(0.005))
    monkeypatch.delenv("TTC_API_KEY", raising=False)
    with MockSGLang(tokenizer) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def settings(mock, tokenizer_folder, tmp_path):
    """Make settings for the mock server, and three problems of which the first is taken. Every gold is 7."""
    problems = tmp_path / "problems.jsonl"
    problems.write_text("".join(json.dumps({"question": f"Case {i}?", "answer": "7"}) + "\n" for i in range(3)))
    base = {"model": str(tokenizer_folder), "server": mock.address, "problems": str(problems), "limit": 1}
    return lambda **changes: Sampling(**base | {"mode": "capped", "budgets": (20,), "n": 1} | changes)


@pytest.fixture
def run(settings, tmp_path):
    """Sample from the mock server, by default into tmp_path/run, and return the table with its texts."""

    def run(folder="run", **changes):
        sample(settings(**changes), tmp_path / folder, progress=False)
        return read_run(tmp_path / folder, text=True)

    return run


@pytest.fixture
def template(tmp_path):
    def write(content):
        (tmp_path / "mine.txt").write_text(content, encoding="utf-8", newline="")
        return str(tmp_path / "mine.txt")

    return write
