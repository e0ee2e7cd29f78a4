"""Draw wanted chains from the run's engine, and tell beforehand what they can cost.

With a tokenizer, `continuing` grows `chains` and cuts them at each budget. Without one, each sample is one of the
whole `replies`. Both take their `seeds` from one place, and `capping` keeps either within a number of tokens.
"""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llm_eval.drawing.chains import Cost, Save, Wanted
from llm_eval.drawing.continuing import TokenWork
from llm_eval.drawing.replies import ReplyWork, check_chat_can
from llm_eval.drawing.seeds import Seeds
from llm_eval.engines import Engine, RefusedError, check_fits
from llm_eval.engines.choice import choose, open_engine, open_server
from llm_eval.errors import IncompleteRunError, SamplingError
from llm_eval.hub import load_tokenizer
from llm_eval.problems import Problem
from llm_eval.prompting import Prompter
from llm_eval.settings import Sampling
from llm_eval.templates import Template

if TYPE_CHECKING:
    from llm_eval.engines.servers.openai import Api

__all__ = ["Cost", "Draw", "Drawer", "Save", "Wanted"]

# Takes the wanted chains, about how many they are, and where to save. It pulls a chain only when it can start it.
Draw = Callable[[Iterable[Wanted], int, Save], None]
_AnyJob = Generator[Any, Any, None]
_NEEDS_TOKENIZER = "Continuing a chain needs the model's tokenizer, which --set tokenizer=NAME can name."


class Drawer:
    """Chooses how to draw a run's samples. Making one loads the tokenizer, and asks nothing of a server or a model."""

    def __init__(self, settings: Sampling, template: Template, problems: Sequence[Problem]) -> None:
        self._settings, self._template = settings, template
        seeds, questions = Seeds(settings.seed, settings.samples), {each.id: each.question for each in problems}
        # Until the server has been met, either way of drawing may be open.
        self._tokens: TokenWork | None = None
        self._replies: ReplyWork | None = None
        self._why_replies = _reason_for_replies(settings, template)
        may_chat = settings.api == "openai" and settings.endpoint != "completions"
        if not self._why_replies:
            try:
                prompter = Prompter(load_tokenizer(settings.tokenizer or settings.model), template)
                self._tokens = TokenWork(settings, prompter, questions, seeds)
            except SamplingError as error:
                # Plain text in place of a chat would be another prompt, so a failed download must not lead to that.
                if settings.api != "openai" or settings.tokenizer or (template.chat and not may_chat):
                    raise
                self._why_replies = f"{_NEEDS_TOKENIZER} {error}"
        self._plain = self._tokens is None and settings.endpoint != "chat" and not (may_chat and template.chat)
        if self._tokens is None and not self._plain:
            check_chat_can(settings, template, self._why_replies)
        if self._plain or (may_chat and settings.mode != "forced" and template.chat):
            thinks = settings.mode != "forced" and (self._tokens is None or self._tokens.prompter.thinks)
            self._replies = ReplyWork(settings, template, questions, seeds, thinks)

    @property
    def apart(self) -> bool:
        """Whether each sample is a whole reply of its own. That is certain once the engine is open."""
        return self._tokens is None

    def cost(self, wanted: Wanted) -> Cost:
        """The most that the wanted samples can cost. Once the engine is open, the bound may be tighter."""
        if self._tokens is None:
            assert self._replies
            return self._replies.cost(wanted)
        cost = self._tokens.cost(wanted)
        if self._replies is None:
            return cost
        requests, tokens, _ = self._replies.cost(wanted)
        return Cost(max(requests, cost.requests), max(tokens, cost.tokens), requests * self._tokens.length(wanted))

    @contextmanager
    def open(self, folder: Path) -> Iterator[Draw]:
        """Start the engine. The function that it yields can be called many times."""
        settings = self._settings
        if choose(settings) == "openai":
            from llm_eval.engines.servers.openai import Api

            with open_server(settings, folder) as server:
                api = Api.find(server, settings.model)
                yield self._by_completions(api) or self._by_replies(api)
        else:
            assert self._tokens
            prompter = self._tokens.prompter
            with open_engine(settings, prompter.decode, prompter.tokenizer.eos_token_id, folder) as engine:
                yield _continuing(self._tokens, engine)

    def _by_completions(self, api: "Api") -> Draw | None:
        from llm_eval.engines.servers.completions import CompletionsEngine
        from llm_eval.engines.servers.openai import UnsupportedError

        if self._tokens is None:
            return None
        check_fits(self._tokens.longest, api.model.context, "the server")
        engine = CompletionsEngine(self._settings, api, self._tokens.prompter)
        try:
            engine.try_out(max((prompt.tokens for prompt in self._tokens.prompts.values()), key=len).tolist())
        except UnsupportedError as error:
            if self._settings.endpoint == "completions":
                raise
            self._tokens, self._why_replies = None, f"Completions are not to be had. {error}"
            check_chat_can(self._settings, self._template, self._why_replies)
            return None
        self._replies = None
        return _continuing(self._tokens, engine)

    def _by_replies(self, api: "Api") -> Draw:
        from llm_eval.engines.servers.openai import AbsentError
        from llm_eval.engines.servers.replies import ReplyEngine

        assert self._replies
        engine, budget = ReplyEngine(self._settings, api, plain=self._plain), self._settings.budgets[-1]
        longest = self._template.render(max(self._replies.questions.values(), key=len), budget)
        try:
            trial = engine.try_out(longest, self._template.stop)
        except AbsentError:
            if self._plain or self._settings.endpoint == "chat" or not self._why_replies.startswith(_NEEDS_TOKENIZER):
                raise
            self._plain = True
            return self._by_replies(api)
        work = self._replies = replace(self._replies, thinks=trial.thinking_tokens > 0)
        check_fits(trial.prompt_tokens + work.limit(budget), api.model.context, "the server")
        if self._settings.endpoint != "chat":
            way = "Sending plain text, with no chat format" if self._plain else "Using the chat endpoint"
            logging.getLogger(__name__).warning(f"{way}. Each budget has replies of its own. {self._why_replies}")
        return partial(_draw, work.job, lambda jobs, count: engine.run(jobs))


def _reason_for_replies(settings: Sampling, template: Template) -> str:
    """Say why chains are out of the question, if the settings alone show that."""
    if settings.api != "openai":
        return ""
    if settings.endpoint == "chat":
        return 'The endpoint is set to "chat".'
    # The Hub's chat models all have an owner, so it need not be told the name of a host's own.
    own_name = "/" not in settings.model and not Path(settings.model).is_dir()
    return _NEEDS_TOKENIZER if own_name and template.chat and not settings.tokenizer else ""


def _continuing(work: TokenWork, engine: Engine) -> Draw:
    return partial(_draw, work.job, lambda jobs, count: engine.run(work.workload(jobs, count)))


def _draw(
    job: Callable[[Wanted, Save], _AnyJob],
    run: Callable[[Iterable[_AnyJob], int], None],
    wanted: Iterable[Wanted],
    count: int,
    save: Save,
) -> None:
    """Run a job for each wanted chain. If some fail, name their problems."""
    refused: set[str] = set()
    failed: set[str] = set()

    def watched(one: Wanted) -> _AnyJob:
        try:
            yield from job(one, save)
        except RefusedError as error:
            if error.status >= 400 and not one.chain.ids and not one.chain.budgets:
                refused.add(one.name.problem)
            raise
        except SamplingError:
            failed.add(one.name.problem)
            raise

    jobs = map(watched, wanted)
    try:
        run(jobs, count)
    except IncompleteRunError as error:
        raise IncompleteRunError(str(error), refused=refused, failed=failed, tried=next(jobs, None) is None) from error
