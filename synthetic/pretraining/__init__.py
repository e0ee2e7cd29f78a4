"""Pretraining for in-context regression, after Jingfeng Wu's 2023 talk on arXiv 2310.08391.

Linear attention is solved exactly and pretrained by SGD. With the `local` extra, networks are trained too.
"""

from synthetic.pretraining.contexts import context_risks
from synthetic.pretraining.decoding import decoding_risks
from synthetic.pretraining.given import solve
from synthetic.pretraining.linear import optimal_step, step_risk
from synthetic.pretraining.placing import levels
from synthetic.pretraining.settings import Regression, Training
from synthetic.pretraining.sgd import pretrain, pretraining_risks, safe_step_size
from synthetic.pretraining.trained import MODELS, Predictor, train, train_layer

__all__ = [
    "MODELS",
    "Predictor",
    "Regression",
    "Training",
    "context_risks",
    "decoding_risks",
    "levels",
    "optimal_step",
    "pretrain",
    "pretraining_risks",
    "safe_step_size",
    "solve",
    "step_risk",
    "train",
    "train_layer",
]
