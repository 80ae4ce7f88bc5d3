"""`--top-dir`: a file for each of the different solutions."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import chap
from chap.cli.paths import as_input_error, check_writable, try_writing_in
from chap.runtime.atomic import is_stream

_NUMBERED = re.compile(r"top_\d+\.sol")


class TopFolder:
    """Unlike the incumbents, these are known only at the end, and are written then."""

    def __init__(self, path: Path, protected: Mapping[str, Path | None]) -> None:
        self._path = path
        with as_input_error(path):
            path.mkdir(parents=True, exist_ok=True)
            try_writing_in(path)
            for file in self._files():
                check_writable(file, protected)
                if file.is_symlink() or is_stream(file):
                    raise chap.InputError(f"cannot write {file}: it is no plain file")

    def clear(self) -> None:
        """An earlier run's files must not pass for this run's."""
        with as_input_error(self._path):
            for file in self._files():
                file.unlink()

    def write(self, model: chap.Model, solutions: Sequence[chap.Solution]) -> None:
        for at, solution in enumerate(solutions, 1):
            with as_input_error(file := self._path / f"top_{at}.sol"):
                chap.write_solution(file, model, solution.x)

    def _files(self) -> list[Path]:
        return [file for file in self._path.iterdir() if _NUMBERED.fullmatch(file.name)]
