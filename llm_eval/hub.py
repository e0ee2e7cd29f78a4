"""Load a model or a tokenizer, and explain why not."""

import os
from typing import Any

from llm_eval.errors import SamplingError, printable


def load_tokenizer(name: str) -> Any:
    # Otherwise transformers warns that PyTorch is missing, which a run against a server doesn't need.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    from transformers import AutoTokenizer

    return load_pretrained(AutoTokenizer, name)


def load_pretrained(kind: Any, name: str, **options: object) -> Any:
    """Call ``kind.from_pretrained``, without ever running code that comes with the model."""
    from huggingface_hub.errors import GatedRepoError

    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        if isinstance(error.__cause__ or error, GatedRepoError):
            raise SamplingError(
                f"{name} is gated. Accept its licence at https://huggingface.co/{name}, "
                "then put a token of that account in HF_TOKEN, or run: hf auth login"
            ) from error
        raise SamplingError(f"Cannot load {name}: {printable(str(error))}") from error
