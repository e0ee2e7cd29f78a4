import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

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


class MockServer(ThreadingHTTPServer):
    """Speaks SGLang's native API, and OpenAI's under `base`. `write` plays the model; `fault` can answer in its place.

    Its /v1 is as little as a host may offer: text, with no token ids and no word of what stopped a reply.
    Each token's log-probability is minus its id, in thousandths.
    """

    request_queue_size = 256
    unknown_path = 404

    def __init__(self, tokenizer, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.tokenizer, self.requests, self.authorizations = tokenizer, [], set()
        self.address, self.base = f"http://127.0.0.1:{self.server_port}", "/v1"
        self.info = {"/get_model_info": {"model_path": "/models/tiny"}, "/v1/models": {"data": [{"id": "org/tiny"}]}}
        self.write = lambda text, rng: "7}$" if text.endswith("{") else "".join(rng.choices("abcdefgh ", k=5000))
        self.fault = lambda request: None
        self.routes = {"/generate": self.generate, "/completions": self.complete, "/chat/completions": self.chat}

    def generate(self, request):
        how = request["sampling_params"]
        ids, finish = self.draw(request["input_ids"], how["sampling_seed"], how["stop"], how["max_new_tokens"])
        meta = {"finish_reason": finish, "completion_tokens": len(ids)}
        if request.get("return_logprob"):
            meta["output_token_logprobs"] = [[-token / 1000, token, None] for token in ids]
        return 200, {"output_ids": ids, "meta_info": meta}

    def complete(self, request):
        prompt = request["prompt"]
        prompt = self.tokenizer.encode(prompt) if isinstance(prompt, str) else prompt  # Text gets a BOS.
        limit = request.get("max_tokens") or request["max_completion_tokens"]
        ids, finish = self.draw(prompt, request.get("seed"), request.get("stop", ()), limit)
        stop = finish["matched"] if isinstance(finish.get("matched"), str) else ""
        text = self.tokenizer.decode(ids, skip_special_tokens=True).removesuffix(stop)
        choice = {"text": text, "finish_reason": finish["type"]}
        if request.get("logprobs"):
            choice["logprobs"] = {"token_logprobs": [-token / 1000 for token in ids]}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": len(prompt), "completion_tokens": len(ids)}}

    def chat(self, request):
        _, reply = self.complete(request | {"prompt": f"User: {request['messages'][0]['content']} Model:"})
        (choice,) = reply["choices"]
        text = choice.pop("text")
        choice["message"] = {"content": text}
        if text.startswith("<think>"):
            thought, _, answer = text.removeprefix("<think>").partition("</think>")
            choice["message"] = {"reasoning_content": thought, "content": answer or None}
        if "logprobs" in choice:
            choice["logprobs"] = {"content": [{"logprob": value} for value in choice["logprobs"]["token_logprobs"]]}
        return 200, reply

    def draw(self, prompt, seed, stops, limit):
        text = self.write(self.tokenizer.decode(prompt), random.Random(seed))[: limit + 1]
        finish = {"type": "stop", "matched": 1}
        for stop in stops:
            if stop in text:
                text, finish = text[: text.index(stop) + len(stop)], {"type": "stop", "matched": stop}
        ids = self.tokenizer.encode(text, add_special_tokens=False) + [1] * (finish["matched"] == 1)
        return (ids[:limit], {"type": "length", "length": limit}) if len(ids) > limit else (ids, finish)

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose.


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200 if self.path in self.server.info else self.server.unknown_path, self.server.info.get(self.path))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.removeprefix(self.server.base)
        if path not in self.server.routes or (path == self.path) != (path == "/generate"):
            return self.reply(404, {"detail": "Not Found"})
        self.server.requests.append(request)
        self.server.authorizations.add(self.headers["Authorization"])
        return self.reply(*(self.server.fault(request) or self.server.routes[path](request)))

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
    monkeypatch.setattr("llm_eval.engines.servers.client.LAST_BACK_OFF", 0.01)
    # Otherwise the machine's speed would decide whether requests come in bundles.
    monkeypatch.setattr("llm_eval.engines.servers.bundling.FAST", float("inf"))
    monkeypatch.delenv("TTC_API_KEY", raising=False)
    server = MockServer(tokenizer)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def recite(mock):
    """Make the model always give one reply, from wherever it was left off, and `answer` after a cue."""

    def recite(reply, answer="7}$\nAnd so on"):
        def write(text, rng):
            return answer if text.endswith("$\\boxed{") else reply[len(text.rpartition("Model:")[2]) :]

        mock.write = write

    return recite


@pytest.fixture
def settings(mock, tokenizer_folder, tmp_path):
    """Make settings for the mock server, and three problems of which the first is taken. Every gold is 7."""
    problems = tmp_path / "problems.jsonl"
    problems.write_text("".join(json.dumps({"question": f"Case {i}?", "answer": "7"}) + "\n" for i in range(3)))
    base = {"model": str(tokenizer_folder), "server": mock.address, "problems": str(problems), "limit": 1}
    return lambda **changes: Sampling(**base | {"mode": "capped", "budgets": (20,), "n": 1, "patience": 0} | changes)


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
