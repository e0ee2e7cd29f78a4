"""Run the unmodified sglang wheel of requirements.txt on a plain CPU, for tests.

Takes the arguments of `python -m sglang.launch_server`. The shims are at module level because SGLang's worker
processes import this file again.
"""

import os
import sys
import types

os.environ.pop("SGLANG_USE_CPU_ENGINE", None)  # That needs a CPU build of sgl_kernel.
os.environ["TORCHDYNAMO_DISABLE"] = "1"  # No C++ is compiled at run time.

import numpy as np
import torch

CPU_ARGUMENTS = [
    *("--device", "cpu", "--attention-backend", "torch_native", "--dtype", "float32", "--grammar-backend", "none"),
    *("--disable-overlap-schedule", "--sleep-on-idle", "--max-total-tokens", "16384", "--context-length", "2048"),
]

# torchvision's extension does not load beside a CPU build of torch, yet its import insists on these operators.
_library = torch.library.Library("torchvision", "FRAGMENT")
for _operator in ("nms", "qnms"):
    _library.define(f"{_operator}(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")

# RotaryEmbedding imports this name, and never calls it on a CPU.
sys.modules["vllm._custom_ops"] = types.ModuleType("vllm._custom_ops")
sys.modules["vllm._custom_ops"].rotary_embedding = None


def murmur_hash32(seed, positions, columns):
    """MurmurHash3 (x86, 32 bits) of seed, position and column, in place of the GPU kernel behind seeded sampling."""
    u32, seeds = np.uint32, seed.numpy()[:, None]
    state = u32(0)
    for word in (seeds, seeds >> np.uint64(32), positions.numpy()[:, None], columns.numpy()[None, :]):
        block = word.astype(u32) * u32(0xCC9E2D51)
        state = state ^ ((block << u32(15) | block >> u32(17)) * u32(0x1B873593))
        state = (state << u32(13) | state >> u32(19)) * u32(5) + u32(0xE6546B64)
    state = state ^ u32(16)
    state = (state ^ state >> u32(16)) * u32(0x85EBCA6B)
    state = (state ^ state >> u32(13)) * u32(0xC2B2AE35)
    return torch.from_numpy(state ^ state >> u32(16))


from sglang.kernels.ops.sampling import murmur_hash  # noqa: E402

murmur_hash.murmur_hash32 = murmur_hash32

if __name__ == "__main__":
    from sglang.launch_server import run_server
    from sglang.srt.server_args import prepare_server_args

    run_server(prepare_server_args([*CPU_ARGUMENTS, *sys.argv[1:]]))
