"""The run folder: run.json says what was asked, and samples.jsonl, which only grows, holds what came back."""

from llm_eval.store.folder import is_run, read_settings

__all__ = ["is_run", "read_settings"]
