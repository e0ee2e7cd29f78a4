"""Draw wanted chains from the run's engine, and tell beforehand what they can cost."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llm_eval.chains import Cost, Save, Wanted
from llm_eval.chatting import ChatWork, check_chat_can
from llm_eval.continuing import TokenWork
from llm_eval.engines import Engine, RefusedError, Workload
from llm_eval.engines.choice import choose, open_engine, open_server
from llm_eval.errors import IncompleteRunError, SamplingError
from llm_eval.hub import load_tokenizer
from llm_eval.problems import Problem
from llm_eval.prompting import Prompter
from llm_eval.seeds import Seeds
from llm_eval.settings import Sampling
from llm_eval.templates import Template

if TYPE_CHECKING:
    from llm_eval.engines.openai import Api

__all__ = ["Cost", "Draw", "Drawer", "Save", "Wanted"]

# Takes the wanted chains, about how many they are, and where to save. It pulls a chain only when it can start it.
Draw = Callable[[Iterable[Wanted], int, Save], None]
_AnyJob = Generator[Any, Any, None]
_NEEDS_TOKENIZER = "Completions need the model's tokenizer, which --set tokenizer=NAME can name."


class Drawer:
    """Chooses how to draw a run's samples. Making one loads the tokenizer, and asks nothing of a server or a model."""

    def __init__(self, settings: Sampling, template: Template, problems: Sequence[Problem]) -> None:
        self._settings, self._template = settings, template
        seeds, questions = Seeds(settings.seed, settings.samples), {each.id: each.question for each in problems}
        # Until the server has been met, either way of drawing may be open.
        self._tokens: TokenWork | None = None
        self._chat: ChatWork | None = None
        may_chat = settings.api == "openai" and settings.endpoint != "completions"
        self._why_chat = _reason_for_chat(settings, template) if may_chat else ""
        if not self._why_chat:
            try:
                prompter = Prompter(load_tokenizer(settings.tokenizer or settings.model), template)
                self._tokens = TokenWork(settings, prompter, questions, seeds)
            except SamplingError as error:
                if not may_chat or settings.tokenizer:
                    raise
                self._why_chat = f"{_NEEDS_TOKENIZER} {error}"
        if self._tokens is None:
            check_chat_can(settings, template, self._why_chat)
        if may_chat and settings.mode != "forced" and template.chat:
            thinks = self._tokens is None or self._tokens.prompter.thinks
            self._chat = ChatWork(settings, template, questions, seeds, thinks)

    def cost(self, wanted: Wanted) -> Cost:
        """The most that the wanted samples can cost. Once the engine is open, the bound may be tighter."""
        if self._tokens is None:
            assert self._chat
            return self._chat.cost(wanted)
        cost = self._tokens.cost(wanted)
        if self._chat is None:
            return cost
        requests, tokens, _ = self._chat.cost(wanted)
        return Cost(max(requests, cost.requests), max(tokens, cost.tokens), requests * self._tokens.length(wanted))

    @contextmanager
    def open(self, folder: Path) -> Iterator[Draw]:
        """Start the engine. The function that it yields can be called many times."""
        settings = self._settings
        if choose(settings) == "openai":
            from llm_eval.engines.openai import Api

            with open_server(settings, folder) as server:
                api = Api.find(server, settings.model)
                yield self._by_completions(api) or self._by_chat(api)
        else:
            assert self._tokens
            prompter = self._tokens.prompter
            with open_engine(settings, prompter.decode, prompter.tokenizer.eos_token_id, folder) as engine:
                yield _continuing(self._tokens, engine)

    def _by_completions(self, api: "Api") -> Draw | None:
        from llm_eval.engines.completions import CompletionsEngine
        from llm_eval.engines.openai import UnsupportedError

        if self._tokens is None:
            return None
        if api.model.context:
            self._tokens.workload((), 0).check_fits(api.model.context, "the server")
        engine = CompletionsEngine(self._settings, api, self._tokens.prompter)
        try:
            engine.try_out(max((prompt.tokens for prompt in self._tokens.prompts.values()), key=len).tolist())
        except UnsupportedError as error:
            if self._settings.endpoint == "completions":
                raise
            self._tokens, self._why_chat = None, f"Completions are not to be had. {error}"
            check_chat_can(self._settings, self._template, self._why_chat)
            return None
        self._chat = None
        return _continuing(self._tokens, engine)

    def _by_chat(self, api: "Api") -> Draw:
        from llm_eval.engines.chat import ChatEngine

        assert self._chat
        engine, budget = ChatEngine(self._settings, api), self._settings.budgets[-1]
        longest = self._template.render(max(self._chat.questions.values(), key=len), budget)
        trial = engine.try_out(longest, self._template.stop)
        work = self._chat = replace(self._chat, thinks=trial.thinking_tokens > 0)
        if api.model.context:
            Workload((), 0, [], trial.prompt_tokens + work.limit(budget)).check_fits(api.model.context, "the server")
        if self._settings.endpoint == "auto":
            logging.getLogger(__name__).warning(f"Using the chat endpoint. {self._why_chat}")
        return partial(_draw, work.job, lambda jobs, count: engine.run(jobs))


def _reason_for_chat(settings: Sampling, template: Template) -> str:
    """Say why completions are out of the question, if the settings alone show that."""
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
    """Run a job for each wanted chain. If some fail, name the problems whose bare prompt was refused."""
    refused: set[str] = set()

    def watched(one: Wanted) -> _AnyJob:
        try:
            yield from job(one, save)
        except RefusedError as error:
            if error.status >= 400 and not one.chain.ids and not one.chain.budgets:
                refused.add(one.name.problem)
            raise

    jobs = map(watched, wanted)
    try:
        run(jobs, count)
    except IncompleteRunError as error:
        raise IncompleteRunError(str(error), refused=refused, tried=next(jobs, None) is None) from error
