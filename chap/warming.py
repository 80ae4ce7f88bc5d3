"""`warmup`."""

from chap.kernels.cuda.device import choose_gpu
from chap.options import Device, check_device


def warmup(device: Device = "auto") -> None:
    """Compile the kernels for a device, or load them from the cache, ahead of a timed search."""
    check_device(device)
    with_gpu = device != "cpu" and choose_gpu(device)

    from chap.search.warmup import load_cpu_kernels

    load_cpu_kernels()
    if with_gpu:
        from chap.kernels.cuda.runtime import load_gpu_kernels

        load_gpu_kernels()
