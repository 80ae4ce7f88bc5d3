"""As much of CuPy as CHAP uses, on NumPy. g++ compiles the kernels, with `cuda.h`."""

import ctypes
import functools
import hashlib
import itertools
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

HEADER = Path(__file__).with_name("cuda.h")
SHARED = re.compile(r"(extern )?__shared__ ([^;=]+?) (\w+)((?:\[[^;]*\])?);")
ATTRIBUTES = {"MultiProcessorCount": 2, "ClockRate": 10**6, "MaxSharedMemoryPerBlockOptin": 2**16}

_current = threading.local()
_device = threading.Lock()  # the fibres' state is global


class ndarray(np.ndarray[Any, Any]):  # noqa: N801
    def get(self) -> Any:
        return np.array(self)

    def set(self, host: Any) -> None:
        if (host.shape, host.dtype) != (self.shape, self.dtype):
            raise TypeError(f"{host.dtype}{host.shape} cannot fill {self.dtype}{self.shape}")
        self[...] = host

    @property
    def data(self) -> Any:
        def memset_async(value: int, size: int) -> None:
            Stream.queue(lambda: ctypes.memset(self.ctypes.data, value, size))

        return SimpleNamespace(ptr=self.ctypes.data, memset_async=memset_async)


def asarray(host: Any, dtype: Any = None) -> ndarray:
    return np.array(host, dtype, order="C").view(ndarray)


def zeros(shape: Any, dtype: Any) -> ndarray:
    return np.zeros(shape, dtype).view(ndarray)


empty = zeros
dot = np.dot


class Event:
    done = True

    def __init__(self, block: bool = False, disable_timing: bool = False) -> None:
        self.time = 0.0

    def record(self, stream: "Stream") -> None:
        self.time = time.perf_counter()

    def synchronize(self) -> None:
        pass


class Graph(list[Callable[[], object]]):
    def launch(self, stream: "Stream") -> None:
        for step in self:
            step()


class Stream:
    """A capture takes in all that its thread queues, on whichever stream."""

    done, ptr = True, 0

    def __init__(self, non_blocking: bool = False, priority: int = 0) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    @staticmethod
    def queue(step: Callable[[], object]) -> None:
        graph = getattr(_current, "graph", None)
        step() if graph is None else graph.append(step)

    def begin_capture(self) -> None:
        _current.graph = Graph()

    def end_capture(self) -> Graph:
        graph: Graph = vars(_current).pop("graph")
        return graph

    def record(self) -> Event:
        return Event()

    def wait_event(self, event: Event) -> None:
        pass

    def synchronize(self) -> None:
        pass


class RawKernel:
    shared_size_bytes = max_dynamic_shared_size_bytes = 0
    kernel = SimpleNamespace(ptr=0)

    def __init__(self, module: "RawModule", name: str) -> None:
        self._module, self._name = module, name

    def __call__(self, grid: Any, block: Any, arguments: Any, shared_mem: int = 0) -> None:
        values = [
            np.array(value.ctypes.data if isinstance(value, ndarray) else value)
            for value in arguments
        ]
        shape = np.array([*grid, *block, shared_mem, len(values), *(v.nbytes for v in values)])
        addresses = np.array([value.ctypes.data for value in values])

        def run(kept: object = (arguments, values)) -> None:
            with _device:
                function = getattr(self._module.library, f"launch_{self._name}")
                if not function(shape.ctypes, addresses.ctypes):
                    raise TypeError(f"{self._name} takes no arguments of the sizes {shape[5:]}")

        Stream.queue(run)


class RawModule:
    def __init__(self, code: str, options: object) -> None:
        self._code = code

    def compile(self) -> None:
        """It waits until a kernel is used."""

    def get_function(self, name: str) -> RawKernel:
        return RawKernel(self, name)

    @functools.cached_property
    def library(self) -> ctypes.CDLL:
        name = hashlib.sha256((self._code + HEADER.read_text()).encode()).hexdigest()[:16]
        path = Path(os.environ["CHAP_EMULATION"]) / f"{name}.so"
        if not path.exists():
            draft = path.with_suffix(f".{os.getpid()}")
            _gpp(self._translate(), "-O1", "-shared", "-fPIC", "-include", HEADER, "-o", draft)
            draft.replace(path)
        return ctypes.CDLL(str(path))

    def _translate(self) -> str:
        declarations = itertools.count()

        def declare(match: re.Match[str]) -> str:
            is_dynamic, kind, name, lengths = match.groups()
            lengths = lengths.replace("[", "[(").replace("]", ")]")
            if is_dynamic:
                return f"auto* {name} = ({kind}*)emulation::block->shared.get();"
            return f"auto& {name} = emulation::shared<{kind}{lengths}>({next(declarations)});"

        expanded = _gpp(self._code, "-E", "-P", "-D__launch_bounds__(...)=", "-D__CUDA_ARCH__=750")
        launchers = (
            f'extern "C" int launch_{name}(const long* shape, void** values) '
            f"{{ return emulation::launch({name}, shape, values); }}\n"
            for name in re.findall(r"__global__\s+void\s+(\w+)", expanded)
        )
        return f"#define __global__\n{SHARED.sub(declare, self._code)}{''.join(launchers)}"


def _gpp(source: str, *options: str | Path) -> str:
    command = [
        "g++",
        "-std=c++20",
        "-fno-strict-aliasing",
        "-fno-gnu-unique",
        *options,
        "-xc++",
        "-",
    ]
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def get_default_memory_pool() -> SimpleNamespace:
    return SimpleNamespace(free_all_blocks=lambda: None)


cuda = SimpleNamespace(
    Device=lambda: SimpleNamespace(id=0, attributes=ATTRIBUTES, mem_info=(2**30, 2**30)),
    Event=Event,
    Graph=Graph,
    Stream=Stream,
    driver=SimpleNamespace(occupancyMaxActiveBlocksPerMultiprocessor=lambda *_: 8),
    get_current_stream=Stream,
    get_elapsed_time=lambda start, end: 1e3 * (end.time - start.time),
    runtime=SimpleNamespace(CUDARuntimeError=RuntimeError),
)
