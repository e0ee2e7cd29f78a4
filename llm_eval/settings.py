"""What to sample, and where."""

import re
from pathlib import PurePath
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_serializer, field_validator

MAX_N = 100_000

Mode = Literal["prompted", "capped", "forced"]
Tokens = Annotated[int, Field(ge=1, le=1_000_000)]


class Sampling(BaseModel):
    """The settings of one run.

    Attributes
    ----------
    model : str
        A Hugging Face id or a folder. A server must be serving this model.
    problems : str
        A name or a file, as for `load_problems`.
    limit : int, optional
        How many problems to take; all by default.
    mode : {"forced", "capped", "prompted"}
        How a budget is set: cut the chain and make the model answer, only cut it, or ask in the prompt.
    budgets : tuple of int
        The values of T, in tokens.
    n : int
        Samples for each problem and budget. A greedy run draws one, whatever `n` is.
    temperature, top_p, top_k
        The distribution to draw from. Temperature 0 is greedy. The model's own defaults never apply.
    seed : int
        Seeds the samples and the choice of problems.
    template : str, optional
        A built-in name or a file. By default it follows `mode` and `problems`.
    answer_tokens : int
        The most that a forced answer may take.
    reply_tokens : int
        The most that may follow a think block which closed within the budget.
    max_tokens : int, optional
        Where a prompted reply is cut off: by default twice its budget, and at least 1024.
    score : bool
        Record each sample's mean log-probability, as the table's ``score`` column.
    run : str, optional
        The label in the table's ``run`` column. By default it is made from the settings.
    engine : {"auto", "sglang", "transformers"}
        Without `server`, "auto" starts SGLang where it is installed and has a GPU, and otherwise uses transformers.
    server, api
        The address of a running server, and the protocol it speaks: "sglang" or "openai". A password in the address
        is left out of every dump.
    endpoint : {"auto", "completions", "chat"}
        Which part of the OpenAI API to use. "auto" takes completions where the server has them and the model's
        tokenizer can be loaded.
    server_args : tuple of str
        More arguments for the SGLang server that is started for the run.
    tokenizer : str, optional
        Where the tokenizer is, if not with `model`.
    concurrency : int
        The most chains in flight at once.
    timeout, retries
        Seconds to wait for one request to a server, and how often to try it again.
    patience : float
        Seconds to wait for a server that has gone away, or that turns every request down, to come back.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    model: str = Field(min_length=1)
    problems: str = "gsm8k"
    limit: int | None = Field(default=None, ge=1)
    mode: Mode = "forced"
    budgets: tuple[Tokens, ...] = Field(default=(1024,), min_length=1, max_length=1000)
    n: int = Field(default=8, ge=1, le=MAX_N)
    temperature: float = Field(default=1.0, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0)
    template: str | None = None
    answer_tokens: Tokens = 32
    reply_tokens: Tokens = 1024
    max_tokens: Tokens | None = None
    score: bool = False
    run: str | None = Field(default=None, min_length=1)

    engine: Literal["auto", "sglang", "transformers"] = "auto"
    server: str | None = Field(default=None, repr=False)
    api: Literal["sglang", "openai"] = "sglang"
    endpoint: Literal["auto", "completions", "chat"] = "auto"
    server_args: tuple[str, ...] = ()
    tokenizer: str | None = None
    concurrency: int = Field(default=256, ge=1, le=4096)
    timeout: float = Field(default=900.0, gt=0, le=1_000_000)
    retries: int = Field(default=6, ge=0)
    patience: float = Field(default=100.0, ge=0)

    @field_validator("budgets")
    @classmethod
    def _ascending(cls, budgets: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(budgets)))

    @field_validator("server")
    @classmethod
    def _web_address(cls, server: str | None) -> str | None:
        if server is None:
            return None
        try:
            url = urlsplit(server if "://" in server else f"http://{server}")
            usable = url.scheme in ("http", "https") and url.port != 0 and re.fullmatch(r"[\w.:-]+", url.hostname or "")
        except ValueError:  # Its message can quote a password.
            usable = False
        if not usable or url.query or url.fragment or "@" in url.path:
            raise ValueError("give an address such as http://127.0.0.1:30000, and any key in TTC_API_KEY")
        return re.sub(r"/(generate|(chat/)?completions)$", "", url.geturl().rstrip("/"))

    @field_validator("server_args")
    @classmethod
    def _no_key(cls, arguments: tuple[str, ...]) -> tuple[str, ...]:
        if any("api-key" in argument for argument in arguments):
            raise ValueError("these are stored and logged, so they cannot hold a key")
        return arguments

    @field_serializer("server")
    def _public_address(self, server: str | None) -> str | None:
        return server and without_credentials(server)

    @property
    def samples(self) -> int:
        """The number of samples drawn for each problem and budget."""
        return self.n if self.temperature > 0 else 1

    @property
    def template_source(self) -> str:
        """The template's name or path, with the default filled in."""
        if self.template is not None:
            return self.template
        if self.mode == "prompted":
            return "budgeted"
        return self.problems.lower() if self.problems.lower() in ("arithmetic", "regression") else "stepwise"

    @property
    def label(self) -> str:
        """The value of the table's ``run`` column."""
        parts = [PurePath(self.model).name, PurePath(self.problems).stem, PurePath(self.template_source).stem]
        parts += [self.mode, f"temperature {self.temperature:g}" if self.temperature > 0 else "greedy"]
        for name in ("top_p", "top_k", "seed", "answer_tokens", "reply_tokens", "max_tokens"):
            if getattr(self, name) != Sampling.model_fields[name].default:
                parts.append(f"{name} {getattr(self, name)}")
        return self.run or ", ".join(dict.fromkeys(parts))

    def cap(self, budget: int) -> int:
        """The number of tokens at which a chain is cut, for this budget."""
        return budget if self.mode != "prompted" else self.max_tokens or max(1024, 2 * budget)


def without_credentials(address: str) -> str:
    """Drop the user and password from a URL."""
    url = urlsplit(address)
    return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
