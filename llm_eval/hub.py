"""Load a model or a tokenizer, and explain why not."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llm_eval.errors import SamplingError, printable


@contextmanager
def transformers_output(*, progress: bool) -> Iterator[None]:
    """Let transformers show its bars, for downloads and weights, only if `progress` is wanted."""
    # Otherwise it warns on import that PyTorch is missing, which a run against a server doesn't need.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    from transformers.utils import logging

    bars: Any = logging  # Its switches have no annotations.
    if hide := not progress and bars.is_progress_bar_enabled():
        bars.disable_progress_bar()
    try:
        yield
    finally:
        if hide:
            bars.enable_progress_bar()


def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    return load_pretrained(AutoTokenizer, name)


def load_pretrained(kind: Any, name: str, **options: object) -> Any:
    """Call ``kind.from_pretrained``, without ever running code that comes with the model."""
    from huggingface_hub.errors import GatedRepoError

    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # transformers passes on whatever the reader of a damaged file raises
        if isinstance(error.__cause__ or error, GatedRepoError):
            raise SamplingError(
                f"{name} is gated. Accept its licence at https://huggingface.co/{name}, "
                "then put a token of that account in HF_TOKEN, or run: hf auth login"
            ) from error
        raise SamplingError(f"Cannot load {name}: {printable(f'{type(error).__name__}: {error}')}") from error
