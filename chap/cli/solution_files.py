"""Writes incumbents to disk on a thread of its own, so that the disk never holds up the search."""

import queue
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chap

_NUMBERED = re.compile(r"solution_\d+\.sol")


@contextmanager
def as_input_error(path: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise chap.InputError(f"cannot write {path}: {error.strerror}") from error


def check_writable(path: Path) -> None:
    with as_input_error(path):
        if path.is_dir():
            raise IsADirectoryError(0, "it is a folder")
        if path.is_file() or not path.exists():
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


class BestFile:
    """`--solution`."""

    def __init__(self, path: Path, model: chap.Model) -> None:
        self.path, self._model = path, model
        check_writable(path)

    def write(self, incumbent: chap.Incumbent, stamp: float) -> None:
        chap.write_solution(self.path, self._model, incumbent.x)

    def clear(self) -> None:
        if self.path.is_file():
            self.path.unlink()


class CompetitionFolder:
    """`--output-dir`."""

    def __init__(self, path: Path, model: chap.Model, reading: float, compilation: float) -> None:
        self.path, self._model = path, model
        self._header = f"input {reading:.3f}\ncompilation {compilation:.3f}\n"
        self._count = 0
        with as_input_error(path):
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()

    def write(self, incumbent: chap.Incumbent, stamp: float) -> None:
        if self._count == 0:
            self.clear()
        name = f"solution_{self._count + 1}.sol"
        chap.write_solution(self.path / name, self._model, incumbent.x)
        self._count += 1
        with (self.path / "timing.log").open("a") as timing:
            timing.write(f"{name} {stamp:.3f}\n")

    def clear(self) -> None:
        for old in self.path.iterdir():
            if _NUMBERED.fullmatch(old.name):
                old.unlink()
        (self.path / "timing.log").write_text(self._header)


class SolutionWriter:
    """If incumbents come faster than they can be written, the superseded ones are skipped."""

    def __init__(self, outputs: list[BestFile | CompetitionFolder]) -> None:
        self._outputs = outputs
        self._waiting: queue.SimpleQueue[tuple[chap.Incumbent, float] | None] = queue.SimpleQueue()
        self._failure: chap.InputError | None = None
        self._thread = threading.Thread(target=self._serve, name="chap-writer", daemon=True)
        self._thread.start()

    def write(self, incumbent: chap.Incumbent) -> None:
        self._waiting.put((incumbent, time.perf_counter() - incumbent.time))

    def finish(self, found: bool) -> None:
        """Without a solution, an earlier run's files go, lest they pass for this run's."""
        self._waiting.put(None)
        self._thread.join()
        if self._failure:
            raise self._failure
        for output in () if found else self._outputs:
            with as_input_error(output.path):
                output.clear()

    def _serve(self) -> None:
        batch: list[tuple[chap.Incumbent, float] | None] = []
        while None not in batch:
            batch = [self._waiting.get()]
            while not self._waiting.empty():
                batch.append(self._waiting.get())
            if latest := next(filter(None, reversed(batch)), None):
                self._write(*latest)

    def _write(self, incumbent: chap.Incumbent, clock_start: float) -> None:
        self._failure = None
        for output in self._outputs:
            try:
                with as_input_error(output.path):
                    output.write(incumbent, time.perf_counter() - clock_start)
            except chap.InputError as failure:
                self._failure = failure
