"""Writes incumbents to disk on a thread of its own, so that the disk never holds up the search."""

import re
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import chap
from chap.cli.terminal import log

REST = 9  # times as long as a write took, so that writing takes a tenth of a core at most
RETRY_SECONDS = 1.0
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
            _try_writing_in(path.resolve().parent)


def _try_writing_in(folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder) as trial:
        trial.write(b"an empty file would fit on a full disk")


def _is_same(path: Path, other: Path) -> bool:
    return path.is_file() and other.is_file() and path.samefile(other)


class BestFile:
    """`--solution`."""

    def __init__(self, path: Path, model_file: Path, start: Path | None) -> None:
        self.path = path
        check_writable(path)
        if _is_same(path, model_file):
            raise chap.InputError(f"cannot write {path}: it is the model")
        self._is_the_start = start is not None and _is_same(path, start)

    def write(self, model: chap.Model, incumbent: chap.Incumbent, stamp: float) -> None:
        chap.write_solution(self.path, model, incumbent.x)

    def clear(self) -> None:
        if self.path.is_file() and not self._is_the_start:
            self.path.resolve().unlink()


class CompetitionFolder:
    """`--output-dir`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.reading = self.compilation = 0.0
        self._count = 0
        with as_input_error(path):
            path.mkdir(parents=True, exist_ok=True)
            _try_writing_in(path)

    def write(self, model: chap.Model, incumbent: chap.Incumbent, stamp: float) -> None:
        name = f"solution_{self._count + 1}.sol"
        chap.write_solution(self.path / name, model, incumbent.x)
        with (self.path / "timing.log").open("a") as timing:
            timing.write(f"{name} {stamp:.3f}\n")
        self._count += 1

    def clear(self) -> None:
        for old in self.path.iterdir():
            if _NUMBERED.fullmatch(old.name):
                old.unlink()
        header = f"input {self.reading:.3f}\ncompilation {self.compilation:.3f}\n"
        (self.path / "timing.log").write_text(header)


Output = BestFile | CompetitionFolder


def clear_all(outputs: Sequence[Output]) -> None:
    """An earlier run's files must not pass for this run's."""
    for output in outputs:
        with as_input_error(output.path):
            output.clear()


class SolutionWriter:
    """If incumbents come faster than they can be written, the superseded ones are skipped."""

    def __init__(self, outputs: Sequence[Output], model: chap.Model) -> None:
        self.failure: chap.InputError | None = None  # of the latest attempt
        self._outputs, self._model = outputs, model
        self._latest: tuple[chap.Incumbent, float] | None = None  # with the start of its clock
        self._written: dict[Output, chap.Incumbent] = {}
        self._has_warned = False
        self._has_news, self._finishing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._serve, name="chap-writer", daemon=True)

    def start(self) -> None:
        clear_all(self._outputs)
        self._thread.start()

    def write(self, incumbent: chap.Incumbent) -> None:
        clock_start = self._latest[1] if self._latest else time.perf_counter() - incumbent.time
        self._latest = incumbent, clock_start
        self._has_news.set()

    def finish(self) -> None:
        self._finishing.set()
        self._has_news.set()
        self._thread.join()
        self._write_latest()

    def _serve(self) -> None:
        while not self._finishing.is_set():
            self._has_news.wait(RETRY_SECONDS if self.failure else None)
            self._has_news.clear()
            started = time.thread_time()
            self._write_latest()
            if self.failure and not self._has_warned:
                log.warning("%s; the search goes on, and writing is tried again", self.failure)
                self._has_warned = True
            self._finishing.wait(REST * (time.thread_time() - started))

    def _write_latest(self) -> None:
        if self._latest is None:
            return
        (incumbent, clock_start), self.failure = self._latest, None
        for output in self._outputs:
            try:
                with as_input_error(output.path):
                    if self._written.get(output) is not incumbent:
                        output.write(self._model, incumbent, time.perf_counter() - clock_start)
                        self._written[output] = incumbent
            except chap.InputError as failure:
                self.failure = failure
