"""The figures of the paper and the talk, with the data behind each."""

from bridge.studies.figures.writing import figures

__all__ = ["figures"]
