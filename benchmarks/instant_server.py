"""A server that answers at once, in SGLang's native API and in OpenAI's, so that only the client is measured.

    python benchmarks/instant_server.py MODEL

It prints its loopback address. Each reply is a new mix of ready-made sentences, about 100 tokens in all, so that no
cache of a client gains more than it would from a real model.
"""

import json
import random
import socket
import sys

from aiohttp import web
from pydantic_core import from_json
from transformers import AutoTokenizer

MODEL = sys.argv[1]
tokenizer, rng = AutoTokenizer.from_pretrained(MODEL), random.Random(0)


def spelled(text: str) -> tuple[str, str, int]:
    """The text and its token ids, as they stand inside JSON, and their number."""
    ids = tokenizer.encode(text, add_special_tokens=False)
    return json.dumps(text)[1:-1], json.dumps(ids)[1:-1], len(ids)


PAIRS = [(rng.randrange(100), rng.randrange(100)) for _ in range(1000)]
STEPS = [spelled(f"Then she has {one} + {other} = {one + other} of them.\n") for one, other in PAIRS]
ENDS = [spelled(f"The answer is ##{answer}##.{tokenizer.eos_token}") for answer in range(30)]


def reply() -> tuple[str, str, int]:
    texts, ids, counts = zip(*rng.choices(STEPS, k=5), rng.choice(ENDS), strict=True)
    return "".join(texts).removesuffix(tokenizer.eos_token), ",".join(ids), sum(counts)


def is_batch(prompt: str | list) -> bool:
    return isinstance(prompt, list) and not isinstance(prompt[0], int)


async def generate(request: web.Request) -> web.Response:
    prompt = from_json(await request.read())["input_ids"]
    finish = f'{{"type":"stop","matched":{tokenizer.eos_token_id}}}'
    replies = ",".join(
        f'{{"text":"{text}","output_ids":[{ids}],"meta_info":{{"finish_reason":{finish},"completion_tokens":{count}}}}}'
        for text, ids, count in (reply() for _ in range(len(prompt) if is_batch(prompt) else 1))
    )
    return web.json_response(text=f"[{replies}]" if is_batch(prompt) else replies)


async def completions(request: web.Request) -> web.Response:
    body = from_json(await request.read())
    replies = [reply() for _ in range((len(body["prompt"]) if is_batch(body["prompt"]) else 1) * body.get("n", 1))]
    choices = ",".join(
        f'{{"index":{index},"text":"{text}","finish_reason":"stop"'
        + (f',"token_ids":[{ids}]}}' if body.get("return_token_ids") else "}")
        for index, (text, ids, _) in enumerate(replies)
    )
    usage = f'{{"prompt_tokens":400,"completion_tokens":{sum(count for *_, count in replies)}}}'
    return web.json_response(text=f'{{"model":"{MODEL}","choices":[{choices}],"usage":{usage}}}')


async def describe(request: web.Request) -> web.Response:
    return web.json_response({"model_path": MODEL, "data": [{"id": MODEL, "max_model_len": 8192}]})


app = web.Application(client_max_size=2**30)
app.add_routes([web.post("/generate", generate), web.post("/v1/completions", completions)])
app.add_routes([web.get("/get_model_info", describe), web.get("/v1/models", describe)])
listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
web.run_app(app, sock=listener, backlog=4096, print=None, access_log=None)
