"""Writes incumbents to disk on a thread of its own, so that the disk never holds up the search."""

import os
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


class SolutionFiles:
    """If incumbents come faster than they can be written, the superseded ones are skipped."""

    def __init__(self, model: chap.Model, best_file: Path | None, folder: Path | None) -> None:
        self._model = model
        self._best_file = best_file
        self._folder = folder
        self._count = 0
        self._error: OSError | None = None
        self._waiting: queue.SimpleQueue[tuple[chap.Incumbent, float] | None] = queue.SimpleQueue()
        try:
            self._check_paths()
        except OSError as error:
            raise chap.InputError(f"cannot write {self._path}: {error.strerror}") from error

    def _check_paths(self) -> None:
        if self._folder:
            self._path = self._folder
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        if self._best_file:
            self._path = self._best_file
            if self._best_file.is_dir():
                raise IsADirectoryError(0, "it is a folder")
            if self._best_file.is_file() or not self._best_file.exists():
                tempfile.TemporaryFile(dir=self._best_file.resolve().parent).close()

    def write(self, incumbent: chap.Incumbent) -> None:
        if self._best_file or self._folder:
            self._waiting.put((incumbent, time.perf_counter()))

    @contextmanager
    def writing(self, reading: float, compilation: float) -> Iterator[None]:
        """Around a search. Files of an earlier one are removed, lest they pass for its results."""
        self._header = f"input {reading:.3f}\ncompilation {compilation:.3f}\n"
        writer = threading.Thread(target=self._serve, name="chap-writer")
        writer.start()
        try:
            yield
            self._waiting.put(None)
            writer.join()
            if self._count == 0:
                self._clear()
        except OSError as error:
            self._error = error
        finally:
            self._waiting.put(None)
            writer.join()
        if self._error:
            raise chap.InputError(f"cannot write the solution: {self._error.strerror}")

    def _serve(self) -> None:
        finished = False
        while not finished:
            batch = [self._waiting.get()]
            while not self._waiting.empty():
                batch.append(self._waiting.get())
            finished = None in batch
            if found := [item for item in batch if item]:
                try:
                    self._write(*found[-1])
                    self._error = None
                except OSError as error:
                    self._error = error

    def _write(self, incumbent: chap.Incumbent, received: float) -> None:
        if self._folder:
            if self._count == 0:
                self._clear_folder(self._folder)
            name = f"solution_{self._count + 1}.sol"
            stamp = incumbent.time + time.perf_counter() - received
            chap.write_solution(self._folder / name, self._model, incumbent.x)
            with (self._folder / "timing.log").open("a") as timing:
                timing.write(f"{name} {stamp:.3f}\n")
        self._count += 1
        if self._best_file:
            chap.write_solution(self._best_file, self._model, incumbent.x)

    def _clear(self) -> None:
        if self._folder:
            self._clear_folder(self._folder)
        if self._best_file and self._best_file.is_file():
            os.remove(self._best_file)

    def _clear_folder(self, folder: Path) -> None:
        for path in folder.iterdir():
            if _NUMBERED.fullmatch(path.name):
                path.unlink()
        (folder / "timing.log").write_text(self._header)
