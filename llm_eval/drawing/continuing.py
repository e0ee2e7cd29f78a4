"""Samples from an engine that continues tokens. There, one chain serves all its budgets."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from llm_eval.drawing.chains import ChainWork, Cost, Save, Wanted, chain_cost, reply_room
from llm_eval.drawing.seeds import Seeds
from llm_eval.engines import Job, Workload, shared_length
from llm_eval.prompting import THINK, Prompter, cue_after
from llm_eval.settings import Sampling


class TokenWork:
    """Holds a run's prompts as tokens, and makes the jobs that continue them."""

    def __init__(self, settings: Sampling, prompter: Prompter, questions: dict[str, str], seeds: Seeds) -> None:
        self._settings, self.prompter, self._seeds = settings, prompter, seeds
        stated: Sequence[int | None] = settings.budgets if settings.mode == "prompted" else [None]
        self.prompts = {
            (problem, budget): prompter.prompt(question, budget)
            for problem, question in questions.items()
            for budget in stated
        }
        # A prompt's samples start one after another. With one list between them, far fewer integers are in flight.
        self._listed = lru_cache(1)(lambda key: self.prompts[key].tokens.tolist())

    def length(self, wanted: Wanted) -> int:
        return len(self.prompts[wanted.name.problem, wanted.name.prompted].tokens)

    def cost(self, wanted: Wanted) -> Cost:
        return chain_cost(self._settings, self.length(wanted), wanted, thinks=self.prompter.thinks)

    @cached_property
    def longest(self) -> int:
        """The most tokens in a request and its completion."""
        settings, prompter, prompts = self._settings, self.prompter, self.prompts
        longest = max(len(prompts[key].tokens) + settings.cap(key[1] or settings.budgets[-1]) for key in prompts)
        longest += reply_room(settings, thinks=prompter.thinks)
        if settings.mode == "forced":
            cues = (cue_after(chain, prompter.template) for chain in ("", THINK))
            longest += max(len(prompter.encode(cue)) for cue in cues) + settings.answer_tokens
        return longest

    def workload(self, jobs: Iterable[Job], count: int) -> Workload:
        tokens = [prompt.tokens for prompt in self.prompts.values()]
        first, last = min(tokens), max(tokens)  # What these two share, all share.
        return Workload(jobs, count, first[: shared_length(first[:-1], last)].tolist(), self.longest)

    def job(self, wanted: Wanted, save: Save) -> Job:
        name, chain, budgets = wanted
        key = name.problem, name.prompted
        prompt, opening = self._listed(key), self.prompts[key].opening
        return ChainWork(self._settings, self.prompter, self._seeds, prompt, opening, name, chain, save).job(budgets)
