"""How far a training's batch grows. The statistics of a small one are noisy, which costs AP."""

from collections.abc import Iterable

_GB = 10**9
_EPOCH_STEPS = 24  # that a growing batch leaves, at least
_GPU_BYTES = {16: 0, 32: 8 * _GB, 64: 16 * _GB}  # by batch
# A CPU's process is killed when memory runs out. So a step has at most these pixels.
_CPU_PIXELS = 8 * 640 * 640


def gpu_batch(images: int, memory_bytes: int) -> int | None:
    """The batch that a training split of this size and this much GPU memory allow, if over 8."""
    return _largest(images, (batch for batch, need in _GPU_BYTES.items() if memory_bytes > need))


def cpu_batch(images: int, pixels: int) -> int | None:
    """The same for a CPU, at an input of so many pixels."""
    return _largest(images, (batch for batch in _GPU_BYTES if batch * pixels <= _CPU_PIXELS))


def _largest(images: int, batches: Iterable[int]) -> int | None:
    return max((batch for batch in batches if images >= batch * _EPOCH_STEPS), default=None)
