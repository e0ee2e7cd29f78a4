"""Draw the samples that a run folder still lacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from llm_eval.checkup import Health, Tally, health_of
from llm_eval.drawing import Drawer, Wanted
from llm_eval.drawing.capping import TokenCap
from llm_eval.engines.choice import choose
from llm_eval.errors import IncompleteRunError, SamplingError
from llm_eval.garbage import seldom_collecting
from llm_eval.hub import transformers_output
from llm_eval.paths import expanded
from llm_eval.progress import ProgressBar
from llm_eval.records import Cut, Piece
from llm_eval.settings import Sampling
from llm_eval.store.grids import parse_shard
from llm_eval.store.log import LogWriter
from llm_eval.store.writing import Call, ask, fit, open_store
from llm_eval.table import RunReader, log_notes


@dataclass(frozen=True)
class DryRun:
    """What a call of `sample` has left to do. The costs are upper bounds, retries aside.

    Attributes
    ----------
    samples, stored, missing : int
        The samples asked for, those of them that the folder holds, and the rest.
    requests : int
        The most requests.
    tokens : int
        The most generated tokens.
    prompt_tokens : int
        The tokens of the prompts, counted once for each chain.
    """

    samples: int
    stored: int
    missing: int
    requests: int
    tokens: int
    prompt_tokens: int


@seldom_collecting()
def sample(
    settings: Sampling,
    out: str | Path,
    *,
    shard: str | None = None,
    token_cap: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Sample a model into a run folder, and return the folder's sample table.

    Only what the folder lacks is drawn. So the same call resumes a run, and one with a larger `n` or `limit`, with
    other `budgets` or with more problems in its file tops it up. The notes of `health` are logged as warnings.

    Parameters
    ----------
    settings : Sampling
        What to sample, and with which engine.
    out : str or Path
        The run folder. Samples are written to it as they arrive.
    shard : str, optional
        "i/k" draws only the i-th of k shares of the samples. Shards can write to one folder at the same time, or to
        several that `merge` then joins.
    token_cap : int, optional
        The most generated tokens that the run may hold, over all calls and shards. Sampling stops before a chain
        that could pass it.
    progress : bool
        Whether to show progress on standard error.

    Returns
    -------
    DataFrame
        The samples in the folder, as from `read_run`.

    Raises
    ------
    IncompleteRunError
        If some requests failed. All other samples are kept.
    SamplingError
        If the run cannot start, or the folder holds samples of other settings.

    Examples
    --------
    >>> sample(Sampling(model="HuggingFaceTB/SmolLM2-360M-Instruct", problems="arithmetic"), "sums")  # doctest: +SKIP
    """
    stopped = _fill(settings, expanded(out), shard, token_cap, progress)
    reader = RunReader(out)
    tally = Tally.of(reader)
    table, notes = reader.table(watch=tally.add)
    log_notes(tally.health((*stopped, *notes)).notes)
    return table


@seldom_collecting()
def collect(
    settings: Sampling,
    out: str | Path,
    *,
    shard: str | None = None,
    token_cap: int | None = None,
    progress: bool = True,
) -> Health:
    """Do as `sample` does, but return only the run's health, so that memory stays flat however large the run is.

    A shard's health leaves out the other shards that are sampling with it.

    Examples
    --------
    >>> collect(Sampling(model="m", server="localhost:30000", n=1000), "big", shard="3/8").notes  # doctest: +SKIP
    """
    stopped = _fill(settings, expanded(out), shard, token_cap, progress)
    report = health_of(RunReader(out, shard=parse_shard(shard)))
    return Health(report.table, (*stopped, *report.notes))


def dry_run(settings: Sampling, out: str | Path, *, shard: str | None = None, token_cap: int | None = None) -> DryRun:
    """Tell what `sample` could cost with these arguments, without writing to `out` or contacting the server.

    Examples
    --------
    >>> dry_run(Sampling(model="HuggingFaceTB/SmolLM2-360M-Instruct"), "runs/pilot").tokens  # doctest: +SKIP
    """
    _check(token_cap)
    call = fit(expanded(out), ask(settings, parse_shard(shard), progress=False))
    requests = tokens = prompt_tokens = 0
    if call.missing:
        with transformers_output(progress=False):
            drawer = _drawer(call)
        for _, wanted in _wanted(call):
            cost = drawer.cost(wanted)
            requests, tokens = requests + cost.requests, tokens + cost.tokens
            prompt_tokens += cost.prompt_tokens
    if token_cap is not None:
        tokens = max(0, min(tokens, call.allowance(token_cap)))
    return DryRun(call.grid.size, call.grid.size - call.missing, call.missing, requests, tokens, prompt_tokens)


def _fill(settings: Sampling, folder: Path, shard: str | None, cap: int | None, progress: bool) -> tuple[str, ...]:
    """Draw what is missing, and return a note if the token cap came first."""
    _check(cap)
    with open_store(folder, ask(settings, parse_shard(shard), progress=progress)) as (call, log):
        bar = ProgressBar(call.grid.size, call.grid.size - call.missing, visible=progress)
        if call.missing:
            choose(settings)  # A missing extra is better reported before a download than after it.
            try:
                with transformers_output(progress=progress):
                    _draw(call, log, bar, cap)
            except IncompleteRunError as error:
                held = RunReader(folder, shard=call.grid.shard).held_back
                others = f"Until then {held:,} more are held back." if held else "The others can be analysed now."
                raise IncompleteRunError(
                    f"{error}\n{bar.total - bar.done:,} of {bar.total:,} samples are missing from {folder}. "
                    f"Rerun the same command to resume. {others if bar.done else ''}".rstrip(),
                    tried=error.tried,
                    refused=error.refused,
                ) from error
    if cap is None or bar.done == bar.total:
        return ()
    return (
        f"Stopped with {bar.done:,} of {bar.total:,} samples: another chain could take the run past its token cap "
        f"of {cap:,}. Raise the cap to go on.",
    )


def _draw(call: Call, log: LogWriter, bar: ProgressBar, token_cap: int | None) -> None:
    def save(record: Piece | Cut, tokens: int) -> None:
        log.add(record)
        bar.count(samples=isinstance(record, Cut), tokens=tokens)

    drawer, count = _drawer(call), sum(1 for _ in islice(call.lacking(), call.manifest.settings.concurrency))
    chains = _wanted(call)
    cap = None if token_cap is None else TokenCap(call.allowance(token_cap), chains, drawer.cost)
    if cap and not cap.affords_more:
        return
    try:
        with drawer.open(call.part.folder) as draw, bar:
            _refuse_another_way(call, drawer)
            if cap is None:
                draw((wanted for _, wanted in chains), count, save)
            elif cap.run(draw, count, save) and bar.done < bar.total:
                call.ended_short(first=cap.stopped_at)
    except IncompleteRunError as error:
        first = cap.stopped_at if cap else next(chains, (None,))[0]
        if first is None or (cap and error.tried):
            call.ended_short(first=first, refused=error.refused)
        elif error.failed:
            call.gave_up(error.failed)
        raise


def _refuse_another_way(call: Call, drawer: Drawer) -> None:
    """The server writes a chat's prompt, so a tokenizer that fails to load one day must not change a run's way."""
    if len(call.ledger.samples) and call.ledger.apart != drawer.apart:
        ways = "chains of tokens, with the model's tokenizer", "whole replies, without a tokenizer"
        raise SamplingError(
            f"{call.part.folder} was sampled as {ways[call.ledger.apart]}, not as {ways[drawer.apart]}. "
            "Match that with --set endpoint=completions or chat, or choose another folder."
        )


def _drawer(call: Call) -> Drawer:
    asked = set(call.grid.problems)
    problems = [problem for problem in call.manifest.problems if problem.id in asked]
    settings = call.manifest.settings
    if call.manifest.inherited:  # Format 1 gave no room after a think block, and one run's samples must be alike.
        settings = settings.model_copy(update={"reply_tokens": 0})
    return Drawer(settings, call.manifest.template, problems)


def _wanted(call: Call) -> Iterator[tuple[int | None, Wanted]]:
    return ((place, Wanted(name, call.ledger.chain(name), budgets)) for place, name, budgets in call.lacking())


def _check(token_cap: int | None) -> None:
    if token_cap is not None and not token_cap >= 1:
        raise SamplingError(f"The token cap must be at least 1, not {token_cap}.")
