"""transformers, in this process."""

import random
from itertools import islice
from typing import Any, Self

import torch
from transformers import AutoModelForCausalLM

from llm_eval.engines import Completion, Decode, Ending, Job, Request, Workload, advance, check_fits
from llm_eval.engines.attention import ARCHITECTURES
from llm_eval.engines.batches import Batch, Row, make_batch
from llm_eval.engines.decoding import draw
from llm_eval.engines.packing import pack_weights
from llm_eval.errors import IncompleteRunError, SamplingError
from llm_eval.hub import load_pretrained
from llm_eval.settings import Sampling


class _Serving(Row):
    """A request that is being served."""

    def __init__(self, job: Job, request: Request, slot: int | None = None) -> None:
        super().__init__(list(request.tokens), slot)
        self.job, self.request = job, request
        self.new: list[int] = []
        self.logprobs: list[float] = []
        # A generator for each request keeps its sample the same whatever else is in the batch.
        self.rng = random.Random(request.seed)
        # A token holds at least one byte, so a stop string that has just ended lies within this many.
        self.tail = 1 + max((len(stop.encode()) for stop in request.stop), default=0)


class LocalEngine:
    """Decodes many chains in step, and gives the place of one that has ended to the next at once."""

    def __init__(self, model: Any, settings: Sampling, decode: Decode, eos: int | None = None) -> None:
        self._model, self._settings, self._decode = model, settings, decode
        ends = model.generation_config.eos_token_id
        self._eos = {eos, *ends} if isinstance(ends, list) else {eos, ends}
        self._context: int | None = getattr(model.config.get_text_config(), "max_position_embeddings", None)

    @classmethod
    def load(cls, settings: Sampling, decode: Decode, eos: int | None = None) -> Self:
        """Load the model: on a GPU in its own precision, and on a CPU in float32, which is the fast one there."""
        device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
        model, report = load_pretrained(AutoModelForCausalLM, settings.model, dtype=dtype, output_loading_info=True)
        if missing := report["missing_keys"]:  # transformers would fill them with random numbers.
            raise SamplingError(
                f"{settings.model} is not a whole language model: it has no weights for {min(missing)}."
            )
        if getattr(model.config, "is_decoder", None) is False and hasattr(model.config, "type_vocab_size"):
            raise SamplingError(f"{settings.model} is an encoder. Sampling needs a model that continues a text.")
        if device == "cpu" and model.config.model_type in ARCHITECTURES:  # Others may read a layer's weight themselves.
            pack_weights(model)
        try:
            return cls(model.to(device), settings, decode, eos)
        except torch.OutOfMemoryError as error:
            raise SamplingError(
                f"{settings.model} does not fit in the GPU's free memory. SGLang can spread it over several GPUs."
            ) from error

    def run(self, work: Workload) -> None:
        check_fits(work.longest, self._context, self._settings.model)
        try:
            with torch.inference_mode():
                self._drive(work, make_batch(self._model, work, self._settings.concurrency))
        except torch.OutOfMemoryError as error:
            raise IncompleteRunError("The GPU is out of memory. Lower the concurrency or the budget.") from error

    def _drive(self, work: Workload, batch: Batch) -> None:
        # A job that stored tokens serve has no request, and just runs.
        jobs = ((job, request) for job in work.jobs if (request := next(job, None)))
        rows: list[_Serving] = []
        while rows := rows + [_Serving(*first) for first in islice(jobs, batch.size - len(rows))]:
            check_fits(max(len(row.tokens) for row in rows) + 1, self._context, self._settings.model)
            self._add_tokens(rows, batch)
            rows = [following for row in rows if (following := self._follow(row))]

    def _add_tokens(self, rows: list[_Serving], batch: Batch) -> None:
        logits, sources = batch.step(rows)
        logits = logits.float()
        if not logits.amax(dim=-1).isfinite().all():
            raise IncompleteRunError(f"{self._settings.model} computed NaN for a token.")
        drawn = draw(logits, sources, [row.rng.random() for row in rows], self._settings)
        for row, token in zip(rows, drawn.tolist(), strict=True):
            row.tokens.append(token)
            row.new.append(token)
        if self._settings.score:
            for row, logprob in zip(rows, logits.log_softmax(dim=-1)[sources, drawn].tolist(), strict=True):
                row.logprobs.append(logprob)

    def _follow(self, row: _Serving) -> _Serving | None:
        """What takes this row's place in the next step: itself, its job's next request, or nothing."""
        if not (ending := self._ending(row)):
            return row
        request = advance(row.job, Completion(row.new, ending, row.logprobs or None))
        return _Serving(row.job, request, row.slot) if request else None

    def _ending(self, row: _Serving) -> Ending | None:
        if row.new[-1] in self._eos:
            return "eos"
        if stops := row.request.stop:
            tail = self._decode(row.new[-row.tail :])
            if any(stop in tail for stop in stops):
                return "stop"
        return "length" if len(row.new) == row.request.limit else None
