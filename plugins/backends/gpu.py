"""This machine's NVIDIA GPUs, and the words for a model that does not fit them."""

from functools import cache
from typing import Any

MIB = 2**20


def used_mb() -> float | None:
    """Memory in use on all of them, by any process. None without a GPU."""
    import pynvml

    try:
        # The second version leaves out what the driver reserves, as nvidia-smi does.
        memories = [pynvml.nvmlDeviceGetMemoryInfo(gpu, pynvml.nvmlMemory_v2) for gpu in _gpus()]
    except pynvml.NVMLError:
        return None
    return sum(memory.used for memory in memories) / MIB if memories else None


@cache
def _gpus() -> list[Any]:
    import pynvml

    try:
        pynvml.nvmlInit()
        return [pynvml.nvmlDeviceGetHandleByIndex(n) for n in range(pynvml.nvmlDeviceGetCount())]
    except pynvml.NVMLError:
        return []


def spill(needed: float, on_gpu: float, weights: float, context: int) -> str:
    """Sizes are in bytes. What is needed beyond the weights is taken to grow with the context."""
    room = (on_gpu - weights) / (needed - weights) if needed > weights else 0
    fits = int(0.9 * room * context) // 1024 * 1024
    advice = (
        f"About context={fits} would fit."
        if fits > 0
        else "No context would fit: take a smaller quantisation, or free the GPU."
    )
    spilled = f"{(needed - on_gpu) / 2**30:.1f} of {needed / 2**30:.1f} GiB"
    return f"{spilled} spilled from the GPU to the CPU. {advice}"
