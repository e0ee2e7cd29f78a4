"""Draw wanted chains from the run's engine, and tell beforehand what they can cost."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from llm_eval.chains import ChainWork, Cost, Save, Wanted, chain_cost, reply_room
from llm_eval.engines import Workload, shared_length
from llm_eval.engines.choice import open_engine
from llm_eval.hub import load_tokenizer
from llm_eval.problems import Problem
from llm_eval.prompting import THINK, Prompter
from llm_eval.seeds import Seeds
from llm_eval.settings import Sampling
from llm_eval.templates import Template

__all__ = ["Cost", "Draw", "Drawer", "Save", "Wanted"]

# Takes the wanted chains, about how many they are, and where to save. It pulls a chain only when it can start it.
Draw = Callable[[Iterable[Wanted], int, Save], None]


class Drawer:
    """Holds a run's prompts. Making one loads the tokenizer, and asks nothing of a server or a model."""

    def __init__(self, settings: Sampling, template: Template, problems: Sequence[Problem]) -> None:
        self._settings, self._seeds = settings, Seeds(settings.seed, settings.samples)
        self._prompter = Prompter(load_tokenizer(settings.tokenizer or settings.model), template)
        stated: Sequence[int | None] = settings.budgets if settings.mode == "prompted" else [None]
        self._prompts = {
            (problem.id, budget): self._prompter.prompt(problem.question, budget)
            for problem in problems
            for budget in stated
        }

    def cost(self, wanted: Wanted) -> Cost:
        prompt = self._prompts[wanted.name.problem, wanted.name.prompted]
        return chain_cost(self._settings, prompt, wanted, thinks=self._prompter.thinks)

    @contextmanager
    def open(self, folder: Path) -> Iterator[Draw]:
        """Start the engine. The function that it yields can be called many times."""
        settings, prompter = self._settings, self._prompter
        with open_engine(settings, prompter.decode, prompter.tokenizer.eos_token_id, folder) as engine:
            yield lambda wanted, count, save: engine.run(self._workload(wanted, count, save))

    def _workload(self, wanted: Iterable[Wanted], count: int, save: Save) -> Workload:
        settings, prompter, prompts = self._settings, self._prompter, self._prompts
        jobs = (
            ChainWork(settings, prompter, self._seeds, prompts[name.problem, name.prompted], name, chain, save).job(at)
            for name, chain, at in wanted
        )
        tokens = [prompt.tokens for prompt in prompts.values()]
        first, last = min(tokens), max(tokens)  # What these two share, all share.
        longest = max(len(prompts[key].tokens) + settings.cap(key[1] or settings.budgets[-1]) for key in prompts)
        longest += reply_room(settings, thinks=prompter.thinks)
        if settings.mode == "forced":
            longest += max(len(prompter.encode(prompter.cue(chain))) for chain in ("", THINK)) + settings.answer_tokens
        return Workload(jobs, count, first[: shared_length(first[:-1], last)].tolist(), longest)
