"""Keeps the progress in a file, so that a killed run can go on. See `docs/formats.md`."""

import base64
import hashlib
import itertools
import json
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np

from chap.qubo.component import Component, Epochs, Frontier, Snapshot
from chap.qubo.core import find_core
from chap.qubo.decomposition import Decomposition
from chap.qubo.parameters import SolverParameters
from chap.qubo.semidefinite.nodes import Node
from chap.qubo.terms import States, Terms
from chap.qubo.work_queue import WorkQueue
from chap.runtime.arrays import Ints
from chap.runtime.atomic import is_stream, write_atomically
from chap.runtime.errors import InputError

log = logging.getLogger("chap")

FORMAT, VERSION = "chap-qubo-checkpoint", 1
# Writes that may wait are so many seconds apart, or so many times as long as the last one took.
LEAST_PAUSE_SECONDS, PAUSE_FACTOR = 0.25, 5
_OPENING = json.dumps({"format": FORMAT})[:-1].encode()

Record = dict[str, Any]


class Checkpoint:
    """One run's file. A device or a pipe is not read, and is written only at the end."""

    def __init__(self, path: Path, terms: Terms, top: int, parameters: SolverParameters) -> None:
        self._path, self._terms, self._top, self._parameters = path, terms, top, parameters
        self._matrix = terms.digest
        self.write_seconds = self._due = 0.0
        self._has_warned = self._is_held_back = False

    def read(self) -> Decomposition | None:
        """None if there is no file yet, or an empty one."""
        try:
            self._is_held_back = is_stream(self._path)
            if self._is_held_back:
                return None
            with self._path.open("rb") as file:
                if not (opening := file.read(len(_OPENING))):
                    return None
                if opening != _OPENING:
                    raise self._refusal("this is not a checkpoint")
                return self._decode(json.loads(opening + file.read()))
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._refusal(str(error.strerror)) from error
        except InputError:
            raise
        except (LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
            raise self._refusal("the checkpoint is damaged") from error

    def begin(self, decomposition: Decomposition) -> None:
        try:
            self._write(decomposition)
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from error

    def save(self, decomposition: Decomposition, at_once: bool) -> None:
        """Short steps are saved together. A failure costs only the saving."""
        try:
            if at_once or time.perf_counter() >= self._due:
                self._write(decomposition)
        except OSError as error:
            if not self._has_warned:
                log.warning("cannot write %s: %s; the search goes on", self._path, error.strerror)
            self._has_warned = True

    def finish(self, decomposition: Decomposition) -> None:
        self._is_held_back = False
        self.save(decomposition, at_once=True)

    def _write(self, decomposition: Decomposition) -> None:
        if self._is_held_back:
            return
        started = time.perf_counter()
        run = {
            "matrix": self._matrix,
            "top": self._top,
            "ones": np.flatnonzero(decomposition.fixed).tolist(),
            "parts": [
                *map(_encode_component, decomposition.components),
                *_encode_pending(decomposition),
            ],
        }
        record = {"format": FORMAT, "version": VERSION, "checksum": _checksum(run), "run": run}
        try:
            write_atomically(self._path, [json.dumps(record).encode(), b"\n"], durable=True)
        finally:
            now = time.perf_counter()
            self.write_seconds = now - started
            self._due = now + max(LEAST_PAUSE_SECONDS, PAUSE_FACTOR * self.write_seconds)

    def _decode(self, record: Record) -> Decomposition:
        if record["version"] != VERSION:
            raise self._refusal(f"format version {record['version']!r} needs a newer CHAP")
        _require(record["checksum"] == _checksum(run := record["run"]))
        if run["matrix"] != self._matrix:
            raise self._refusal("the checkpoint belongs to another matrix")
        if run["top"] != self._top:
            raise self._refusal(f"the checkpoint is for top {run['top']}, not {self._top}")
        fixed = np.zeros(self._terms.size, np.uint8)
        fixed[run["ones"]] = 1
        decomposition = Decomposition(self._terms, self._top, self._parameters, fixed)
        decomposition.pending = np.arange(0)
        for saved in run["parts"]:
            variables = np.array(saved["variables"], np.int64)
            states = _decode_states(saved["states"], len(variables))
            if saved.get("pending"):
                decomposition.pending, decomposition.incumbent[variables] = variables, states[0]
            else:
                component = decomposition.new_component(variables, states)
                decomposition.components.append(component)
                _restore(component, saved, self._parameters)
        return decomposition

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self._path}: {reason}")


def _checksum(run: Record) -> str:
    return hashlib.sha256(json.dumps(run, sort_keys=True).encode()).hexdigest()


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _encode_states(variables: Ints, states: States) -> Record:
    text, size = (states + ord("0")).tobytes().decode(), len(variables)
    rows = [text[row * size : (row + 1) * size] for row in range(len(states))]
    return {"variables": variables.tolist(), "states": rows}


def _decode_states(rows: list[str], size: int) -> States:
    bits = np.frombuffer("".join(rows).encode(), np.uint8) - np.uint8(ord("0"))
    _require(bits.max(initial=0) <= 1)
    return bits.reshape(len(rows), size)


def _encode_pending(decomposition: Decomposition) -> list[Record]:
    """As one component, which is split when the run goes on."""
    if not len(pending := decomposition.pending):
        return []
    untouched: Record = {"proven": False, "unsearched": None, "stages": {}, "pending": True}
    return [_encode_states(pending, decomposition.incumbent[None, pending]) | untouched]


def _encode_component(component: Component) -> Record:
    queue = component.queue
    record = _encode_states(component.variables, component.spectrum.ranking[0]) | {
        "proven": component.is_proven,
        "unsearched": queue and [[units.start, units.stop] for units in queue.unsearched],
        "stages": {
            name: _encode_snapshot(snapshot) for name, snapshot in component.snapshots.items()
        },
    }
    # The first release ignores the keys below, and then only repeats work.
    if component.epochs.done:
        record["epochs"] = component.epochs._asdict()
    if frontier := component.frontier:
        literals = np.array([node.literals for node in frontier.nodes], "<u2")
        record["tree"] = {
            "bound": component.bound(),
            "bounds": [node.bound for node in frontier.nodes],
            "literals": base64.b64encode(literals.tobytes()).decode(),
            "seconds": frontier.seconds,
        }
    if component.core:
        core = component.core.component
        record["core"] = _encode_component(core) | {"matrix": core.spectrum.terms.digest}
    return record


def _restore(component: Component, saved: Record, parameters: SolverParameters) -> None:
    component.is_proven = saved["proven"]
    if saved["unsearched"] is not None:
        component.queue = WorkQueue(range(*ends) for ends in saved["unsearched"])
    spins = len(component.variables) + 1
    component.snapshots = {
        name: _decode_snapshot(snapshot, spins) for name, snapshot in saved["stages"].items()
    }
    component.epochs = Epochs(**saved.get("epochs", {}))
    if tree := saved.get("tree"):
        rows = np.frombuffer(base64.b64decode(tree["literals"]), "<u2").reshape(-1, spins)
        _require((rows < 2 * spins).all())
        nodes = itertools.starmap(Node, zip(rows.astype(np.int64), tree["bounds"], strict=True))
        component.frontier = Frontier(list(nodes), tree["seconds"])
        component.open_bound = tree["bound"]
    # If another release finds another core, its search starts afresh from the same incumbent.
    core = find_core(component, parameters, lambda entries: None) if "core" in saved else None
    if core and core.component.spectrum.terms.digest == saved["core"]["matrix"]:
        component.core, size = core, len(core.component.variables)
        core.component.spectrum.offer(_decode_states(saved["core"]["states"], size))
        _restore(core.component, saved["core"], parameters)


def _encode_snapshot(snapshot: Snapshot) -> Record:
    return {
        "copy": snapshot.digest,
        "size": snapshot.size,
        "seconds": snapshot.seconds,
        **{name: getattr(snapshot, name).tolist() for name in ("order", "ground", "best")},
        "words": snapshot.nodes.shape[1],
        "tasks": base64.b64encode(snapshot.nodes.astype("<u4").tobytes()).decode(),
    }


def _decode_snapshot(saved: Record, spins: int) -> Snapshot:
    order, ground, best = (np.array(saved[name], np.int64) for name in ("order", "ground", "best"))
    words = np.frombuffer(base64.b64decode(saved["tasks"]), "<u4")
    nodes = words.astype(np.uint32).reshape(-1, saved["words"])
    # The kernels check no index.
    _require(len(order) == len(ground) - 1 == spins <= 32 * (saved["words"] - 1))
    _require(0 < saved["size"] <= spins + 1 and (nodes[:, 0] < min(saved["size"], spins)).all())
    return Snapshot(saved["copy"], order, saved["size"], ground, best, nodes, saved["seconds"])
