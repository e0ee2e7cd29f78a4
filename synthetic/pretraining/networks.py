"""The three models that are trained. Importing this module needs the `local` extra."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from synthetic import attention
from synthetic.arrays import Floats
from synthetic.pretraining.settings import Regression
from synthetic.pretraining.tasks import draw_tasks
from synthetic.pretraining.training import Network, one_torch_thread

WIDTH, HEADS, DEPTH = 32, 4, 2


class Regressor(Network):
    """Predicts each label from the examples before it, so that one pass trains every length from 1 to N.

    `forward` takes x, (task, M + 1, dim), and the first M labels, and gives (task, M) predictions for x[:, 1:].
    Both are divided by their root mean square first, so one learning rate suits every scale.
    """

    def __init__(self, settings: Regression) -> None:
        super().__init__(settings)
        self.input_unit = math.sqrt(settings.eigenvalues.mean())
        self.label_unit = math.sqrt(settings.signal_variance + settings.label_noise**2)

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        tasks = draw_tasks(self.settings, batch, self.settings.examples + 1, rng)
        x, y = self.tensor(tasks.x / self.input_unit), self.tensor(tasks.y / self.label_unit)
        return (self(x, y[:, :-1]) - y[:, 1:]).square().mean()

    def predict(self, x: Floats, y: Floats, query: Floats) -> Floats:
        inputs = np.concatenate([x, query[:, None]], axis=1)
        with one_torch_thread(), torch.no_grad():
            output = self(self.tensor(inputs / self.input_unit), self.tensor(y / self.label_unit))
        return output[:, -1].cpu().numpy().astype(float) * self.label_unit


class SoftmaxAttention(Regressor):
    """The talk's single layer: the last entry of Z + V Z softmax((QZ)'(KZ)), where Z's columns are (x, y) or (x, 0)."""

    def __init__(self, settings: Regression) -> None:
        super().__init__(settings)
        size = settings.dim + 1
        self.queries, self.keys = nn.Linear(size, size, bias=False), nn.Linear(size, size, bias=False)
        self.value = nn.Linear(size, 1, bias=False)  # Only V's last row reaches the prediction.
        # From a general start, Q'K keeps eigenvalues of both signs, and training stalls. Of the two definite starts,
        # the negative one ends lower, since the query then wastes no attention on its own empty label.
        self.keys.weight.data = -self.queries.weight.data
        nn.init.zeros_(self.value.weight)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        examples, asked = torch.cat([x[:, :-1], y[..., None]], dim=-1), pad(x[:, 1:], (0, 1))
        columns, itself = torch.cat([examples, asked], dim=1), torch.eye(y.shape[1], device=y.device)
        visible = torch.cat([itself.cumsum(0), itself], dim=1).bool()
        # The softmax runs down each column of (QZ)'(KZ), so it is K that meets the column being predicted.
        scores = (self.keys(asked) @ self.queries(columns).mT).masked_fill(~visible, -math.inf)
        return (scores.softmax(dim=-1) @ self.value(columns))[..., 0]


class Transformer(Regressor):
    """A small causal transformer. A token holds one example and the next input, and there is no position embedding."""

    def __init__(self, settings: Regression) -> None:
        super().__init__(settings)
        self.embed = nn.Linear(2 * settings.dim + 1, WIDTH)
        # The weight of this token falls as the examples grow, which is how attention can tell their number.
        self.start = nn.Parameter(torch.randn(1, 1, WIDTH))
        self.blocks = nn.Sequential(*(_Block() for _ in range(DEPTH)))
        self.read = nn.Linear(WIDTH, 1)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        tokens = self.embed(torch.cat([x[:, :-1], y[..., None], x[:, 1:]], dim=-1))
        return self.read(self.blocks(torch.cat([self.start.expand(len(x), 1, -1), tokens], dim=1)))[:, 1:, 0]


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.split = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.join = nn.Linear(WIDTH, WIDTH)
        self.mix = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.split(tokens).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(queries, keys, values, is_causal=True)
        tokens = tokens + self.join(attended.transpose(1, 2).flatten(2))
        return tokens + self.mix(tokens)


class Reasoner(Network):
    """The paper's layer (3.2) with every weight free, taught the next token after each step of descent."""

    def __init__(self, settings: Regression, *, step_size: float, steps: int) -> None:
        super().__init__(settings)
        self.step_size, self.steps, size = step_size, steps, 2 * settings.dim + 2
        self.value, self.key_query = (nn.Parameter(0.1 * torch.randn(size, size) / size**0.5) for _ in range(2))

    def forward(self, examples: Tensor, thoughts: Tensor) -> Tensor:
        """The output for each thought, (task, size, step), when it is the last token so far."""
        queries = self.key_query @ thoughts
        attended = examples @ (examples.mT @ queries) + thoughts @ (thoughts.mT @ queries).triu()
        return thoughts + self.value @ attended / examples.shape[-1]

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        settings = self.settings
        tasks = draw_tasks(settings, batch, settings.examples, rng)
        # From w = 0 alone, the path would never show what the layer should do after a sampler has pushed it aside.
        path = [settings.signal * rng.standard_normal((batch, settings.dim)) * (np.arange(batch) % 2)[:, None]]
        for _ in range(self.steps):
            residual = np.vecdot(tasks.x, path[-1][:, None]) - tasks.y
            path.append(path[-1] - self.step_size / settings.examples * np.vecdot(tasks.x.mT, residual[:, None]))
        tokens = self.tensor(attention.prompt(tasks.x, tasks.y, np.stack(path, axis=1)))
        examples, thoughts = tokens.tensor_split([settings.examples], dim=-1)
        error = self(examples, thoughts[..., :-1]) - thoughts[..., 1:]
        return error.square().sum() / thoughts.diff().square().sum()

    def layer(self) -> attention.Layer:
        return attention.Layer(*(weights.cpu().numpy().astype(float) for weights in (self.value, self.key_query)))
