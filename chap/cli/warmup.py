"""`chap warmup`."""

import time

import chap
from chap.cli.terminal import Device, DeviceOption, log, show_log


def warmup(device: DeviceOption = Device.AUTO) -> None:
    """Compile and cache the kernels, so that later runs start at once."""
    show_log()
    started = time.perf_counter()
    chap.warmup(device.value)
    log.info("ready after %.1f s", time.perf_counter() - started)
