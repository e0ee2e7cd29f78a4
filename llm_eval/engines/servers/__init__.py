"""Engines that reach a model over HTTP.

`client` keeps a server supplied through its failures, over a `connection`. On it stand `sglang`, with its `bundling`,
and the two ways to use an `openai` server: `completions` of tokens, and whole `replies`. All check the `listing`.
"""
