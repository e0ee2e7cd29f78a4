"""transformers, in this process."""

import random
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, TopKLogitsWarper, TopPLogitsWarper

from llm_eval.engines import Completion, Decode, Ending, Job, Request, Workload, advance, started
from llm_eval.engines.batches import Batch, make_batch
from llm_eval.errors import IncompleteRunError, SamplingError
from llm_eval.hub import load_pretrained
from llm_eval.settings import Sampling


@dataclass
class _Row:
    """A request that is being served."""

    job: Job
    request: Request
    tokens: list[int] = field(init=False)
    # A generator for each request keeps its sample the same whatever else is in the batch.
    rng: random.Random = field(init=False)

    def __post_init__(self) -> None:
        self.tokens, self.rng = list(self.request.tokens), random.Random(self.request.seed)

    @property
    def new(self) -> list[int]:
        return self.tokens[len(self.request.tokens) :]


class LocalEngine:
    """Decodes many chains in step, and gives the place of one that has ended to another."""

    def __init__(self, model: Any, settings: Sampling, decode: Decode, eos: int | None = None) -> None:
        self._model, self._settings, self._decode = model, settings, decode
        ends = model.generation_config.eos_token_id
        self._eos = {eos, *ends} if isinstance(ends, list) else {eos, ends}

    @classmethod
    def load(cls, settings: Sampling, decode: Decode, eos: int | None = None) -> Self:
        """Load the model: on a GPU in its own precision, and on a CPU in float32, which is the fast one there."""
        device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
        model = load_pretrained(AutoModelForCausalLM, settings.model, dtype=dtype)
        try:
            return cls(model.to(device), settings, decode, eos)
        except torch.OutOfMemoryError as error:
            raise SamplingError(f"{settings.model} does not fit in the GPU's free memory.") from error

    def run(self, work: Workload) -> None:
        context = getattr(self._model.config, "max_position_embeddings", work.longest)
        if work.longest > context:
            raise SamplingError(
                f"The longest prompt and reply need {work.longest:,} tokens, but {self._settings.model} "
                f"has a context of {context:,}. Lower the budget."
            )
        try:
            with torch.inference_mode():
                self._drive(work, make_batch(self._model, work, self._settings.concurrency))
        except torch.OutOfMemoryError as error:
            raise IncompleteRunError("The GPU is out of memory. Lower the concurrency or the budget.") from error

    def _drive(self, work: Workload, batch: Batch) -> None:
        jobs = started(work.jobs)
        rows: list[_Row] = []
        while True:
            # Chains join in groups, so that the samples of a problem stay in step and share their work.
            if len(rows) <= batch.size * 3 // 4:
                rows += [_Row(job, request) for job, request in islice(jobs, batch.size - len(rows))]
            if not rows:
                return
            logits, ready = batch.step([row.tokens for row in rows])
            drawn = self._draw(logits, list(ready.values()), [rows[index].rng.random() for index in ready])
            order = list(range(len(rows)))
            for index, token in reversed(list(zip(ready, drawn, strict=True))):
                row = rows[index]
                row.tokens.append(token)
                if ending := self._ending(row):
                    if request := advance(row.job, Completion(row.new, ending)):
                        rows[index] = _Row(row.job, request)
                    else:
                        order[index] = order[-1]
                        order.pop()
            batch.keep(order)
            rows = [rows[index] for index in order]

    def _draw(self, logits: Tensor, sources: list[int], uniforms: list[float]) -> list[int]:
        """Draw a token from ``logits[source]`` for each source, by inverting the distribution at its uniform."""
        if not logits.amax(dim=-1).isfinite().all():
            raise IncompleteRunError(f"{self._settings.model} computed NaN for a token.")
        if self._settings.temperature == 0:
            return logits.argmax(dim=-1)[sources].tolist()
        # With the top score at zero, no temperature is so low that it overflows.
        scores: Any = (logits.float() - logits.amax(dim=-1, keepdim=True)) / max(self._settings.temperature, 1e-30)
        if self._settings.top_k:
            scores = TopKLogitsWarper(self._settings.top_k)(scores, scores)
        if self._settings.top_p < 1:
            scores = TopPLogitsWarper(self._settings.top_p)(scores, scores)
        cumulative = scores.softmax(dim=-1).cumsum(dim=-1)[sources]
        # In (0, total], so that a token of probability zero is never drawn.
        targets = cumulative.new_tensor([1 - uniform for uniform in uniforms])[:, None] * cumulative[:, -1:]
        return torch.searchsorted(cumulative, targets)[:, 0].tolist()

    def _ending(self, row: _Row) -> Ending | None:
        new, stops = row.new, row.request.stop
        if new[-1] in self._eos:
            return "eos"
        if stops:
            # A token holds at least one byte, so a stop string that has just ended lies within this many.
            tail = self._decode(new[-1 - max(len(stop.encode()) for stop in stops) :])
            if any(stop in tail for stop in stops):
                return "stop"
        return "length" if len(new) == row.request.limit else None
