"""Draw the samples that a run folder still lacks."""

import logging
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import pandas as pd

from llm_eval.chains import ChainWork
from llm_eval.copies import describe_copies
from llm_eval.engines import Job, Workload, shared_length
from llm_eval.engines.choice import choose, open_engine
from llm_eval.errors import IncompleteRunError, SamplingError
from llm_eval.hub import load_tokenizer, transformers_output
from llm_eval.paths import expanded
from llm_eval.problems import Problem, load_problems
from llm_eval.progress import ProgressBar
from llm_eval.prompting import THINK, Prompter
from llm_eval.records import ChainId, Cut, Piece
from llm_eval.settings import Sampling
from llm_eval.store import Store, open_store
from llm_eval.table import read_run
from llm_eval.templates import Template, load_template

MAX_SAMPLES = 50_000_000


def sample(settings: Sampling, out: str | Path, *, progress: bool = True) -> pd.DataFrame:
    """Sample a model into a run folder, and return the folder's sample table.

    Only what the folder lacks is drawn. So the same call resumes a run, and one with a larger `n` or `limit`, or
    with other `budgets`, tops it up.

    Parameters
    ----------
    settings : Sampling
        What to sample, and with which engine.
    out : str or Path
        The run folder. Samples are written to it as they arrive.
    progress : bool
        Whether to show progress bars on standard error.

    Returns
    -------
    DataFrame
        Every sample in the folder, as from `read_run`.

    Raises
    ------
    IncompleteRunError
        If some requests failed. All other samples are kept.
    SamplingError
        If the run cannot start, or the folder holds samples of other settings.
    """
    folder = expanded(out)
    template = load_template(settings.template_source, settings.mode)
    problems = load_problems(settings.problems, limit=settings.limit, seed=settings.seed)
    if (total := len(problems) * len(settings.budgets) * settings.samples) > MAX_SAMPLES:
        raise SamplingError(f"That is {total:,} samples, and a run can have {MAX_SAMPLES:,}.")
    with open_store(folder, settings, template, problems) as store:
        if missing := sum(len(budgets) for _, budgets in _missing(settings, problems, store)):
            choose(settings)  # A missing extra is better reported before a download than after it.
            bar = ProgressBar(total, total - missing, visible=progress)
            with transformers_output(progress=progress):
                _draw(settings, template, problems, store, folder, bar)
        if warning := describe_copies(store.chains):
            logging.getLogger(__name__).warning(warning)
    return read_run(folder)


def _draw(
    settings: Sampling, template: Template, problems: Sequence[Problem], store: Store, folder: Path, bar: ProgressBar
) -> None:
    prompter = Prompter(load_tokenizer(settings.tokenizer or settings.model), template)
    work = _workload(settings, problems, prompter, store, bar)
    with open_engine(settings, prompter.decode, prompter.tokenizer.eos_token_id, folder) as engine, bar:
        try:
            engine.run(work)
        except IncompleteRunError as error:
            raise IncompleteRunError(
                f"{error}\n{bar.total - bar.done:,} of {bar.total:,} samples are missing from {folder}. "
                "Rerun the same command to resume."
            ) from error


def _missing(settings: Sampling, problems: Sequence[Problem], store: Store) -> Iterator[tuple[ChainId, list[int]]]:
    """Yield each chain that lacks samples, with their budgets. Chains of one prompt are neighbours."""
    budgets = sorted(settings.budgets)
    prompted: Sequence[int | None] = budgets if settings.mode == "prompted" else [None]
    for problem, stated, index in product(problems, prompted, range(settings.samples)):
        name = ChainId(problem.id, index, stated)
        if wanted := [
            budget for budget in ([stated] if stated else budgets) if budget not in store.chains[name].budgets
        ]:
            yield name, wanted


def _workload(
    settings: Sampling, problems: Sequence[Problem], prompter: Prompter, store: Store, bar: ProgressBar
) -> Workload:
    wanted = list(_missing(settings, problems, store))
    questions = {problem.id: problem.question for problem in problems}
    keys = dict.fromkeys((name.problem, name.prompted) for name, _ in wanted)
    prompts = {(problem, stated): prompter.prompt(questions[problem], stated) for problem, stated in keys}

    def save(record: Piece | Cut, tokens: int) -> None:
        store.add(record)
        bar.count(samples=isinstance(record, Cut), tokens=tokens)

    def jobs() -> Iterator[Job]:
        for name, budgets in wanted:
            prompt = prompts[name.problem, name.prompted]
            yield ChainWork(settings, prompter, prompt, name, store.chains[name], save).job(budgets)

    tokens = [prompt.tokens for prompt in prompts.values()]
    first, last = min(tokens), max(tokens)  # What these two share, all share.
    longest = max(map(len, tokens)) + settings.cap(max(settings.budgets))
    if settings.mode == "forced":
        cues = prompter.cue(""), prompter.cue(THINK)
        longest += max(len(prompter.encode(cue)) for cue in cues) + settings.answer_tokens
    return Workload(jobs(), len(wanted), first[: shared_length(first[:-1], last)], longest)
