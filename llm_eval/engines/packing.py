"""Faster linear layers for decoding on an x86 CPU.

A step has few rows, so its time goes into reading the weights. Most models are published in 16 bits, and float32 only
pads those with zeros. FBGEMM can read them in 16 bits, while the inputs, the sums and the outputs stay in float32.
"""

from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn


class PackedLinear(nn.Module):
    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.quantized.linear_prepack_fp16(plain.weight, plain.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic_fp16(inputs, self._packed)


def pack_weights(model: nn.Module) -> None:
    """Replace each linear layer whose weights float16 holds to within the rounding of float32 itself."""

    @torch.no_grad()
    def pack(name: str) -> None:
        plain = model.get_submodule(name)
        if type(plain) is nn.Linear and plain.weight.dist(plain.weight.half()) <= 2**-24 * plain.weight.norm():
            model.set_submodule(name, PackedLinear(plain))

    if torch.backends.quantized.engine in ("x86", "fbgemm"):
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(pack, [name for name, _ in model.named_modules()]))
