"""CHAP as a dimod sampler, for Ising models, constrained quadratic ones and D-Wave's tools."""

from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins._extras import needs_extra
from chap.plugins._layer import solve
from chap.plugins._settings import Settings
from chap.plugins._translation import OBJECTIVE, as_products, new_model

with needs_extra("dimod"):
    import dimod

__all__ = ["ChapSampler"]


class ChapSampler(dimod.Sampler):  # type: ignore[misc]
    """Returns the `top` lowest states. `info["status"]` says whether they are proven."""

    @property
    def parameters(self) -> dict[str, list[str]]:
        names = "method", "top", "device", "threads", "time_limit", "checkpoint", "cluster"
        return {name: [] for name in (*names, "seed", "num_reads", "start", "target")}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def sample(self, bqm: dimod.BinaryQuadraticModel, **parameters: Any) -> dimod.SampleSet:
        """The parameters are those of `chap.solve_qubo`, in the model's labels and energies.

        With `num_reads`, there are so many samples: the lowest states once each, as far as `top`
        allows and there are any, and the best again for the rest.
        """
        given = self.remove_unknown_kwargs(**parameters).items()
        options = {name: value for name, value in given if value is not None}
        if (reads := options.pop("num_reads", None)) is not None:
            if not isinstance(reads, Integral) or reads < 1:
                raise chap.InputError(f"num_reads must be a whole number from 1, not {reads!r}")
            options["top"] = min(options.get("top", reads), reads)
        labels = list(bqm.variables)
        binary = dimod.BinaryQuadraticModel(bqm, dtype=np.float64)
        binary.change_vartype(dimod.BINARY)
        linear, (rows, columns, values), offset = binary.to_numpy_vectors(labels)
        pairs = sp.coo_array((values, (rows, columns)), shape=(len(labels), len(labels)))
        matrix = pairs + sp.diags_array(linear) if labels else pairs
        if "target" in options:
            options["target"] -= offset
        if "start" in options:
            options["start"] = _binary_state(options["start"], labels, bqm.vartype)
        result = chap.solve_qubo(matrix, **options)
        states = 2 * result.states - 1 if bqm.vartype is dimod.SPIN else result.states
        info = {"status": result.status, "device": result.device, "seconds": result.seconds}
        info["bound"] = result.bound + offset
        counts = np.ones(len(states), np.int64)
        counts[0] += (reads or len(states)) - len(states)
        samples = states.astype(np.int8), labels
        return dimod.SampleSet.from_samples_bqm(samples, bqm, info=info, num_occurrences=counts)

    def sample_cqm(self, cqm: dimod.ConstrainedQuadraticModel, **options: Any) -> dimod.SampleSet:
        """The best solution that a search finds, or no sample. The options are `chap.solve`'s."""
        if soft := [label for label, row in cqm.constraints.items() if row.lhs.is_soft()]:
            raise chap.InputError(f"soft constraints such as {soft[0]!r} are not supported")
        labels = list(cqm.variables)
        is_spin = np.array([cqm.vartype(label) is dimod.SPIN for label in labels], bool)
        model = _model(cqm.spin_to_binary(inplace=False) if is_spin.any() else cqm, labels)
        result = solve(model, Settings.of(options, prints=False, stacklevel=2))
        found = [] if result.x is None else [np.where(is_spin, 2 * result.x - 1, result.x)]
        info = {"status": result.status, "device": result.device, "seconds": result.seconds}
        samples = np.reshape(found, (len(found), len(labels)))
        return dimod.SampleSet.from_samples_cqm((samples, labels), cqm, atol=1e-6, info=info)


def _model(cqm: dimod.ConstrainedQuadraticModel, labels: list[Any]) -> chap.Model | None:
    column, rows = {label: j for j, label in enumerate(labels)}, list(cqm.constraints.values())
    sums = [(OBJECTIVE, cqm.objective), *enumerate(row.lhs for row in rows)]
    entries = [(i - OBJECTIVE, column[v], a) for i, terms in sums for v, a in terms.iter_linear()]
    row_of, column_of, values = np.array(entries, float).reshape(-1, 3).T
    places = row_of.astype(int), column_of.astype(int)
    table = sp.csr_array((values, places), (len(sums), len(labels)))
    sides = [(row.sense.value, row.rhs - row.lhs.offset) for row in rows]
    return new_model(
        labels,
        cqm.constraints.keys(),
        cost=table[[0]].toarray()[0],
        matrix=table[1:],
        row_lower=[-np.inf if sense == "<=" else side for sense, side in sides],
        row_upper=[np.inf if sense == ">=" else side for sense, side in sides],
        lower=[cqm.lower_bound(label) for label in labels],
        upper=[cqm.upper_bound(label) for label in labels],
        integer=[cqm.vartype(label) is not dimod.REAL for label in labels],
        offset=cqm.objective.offset,
        quadratic_rows=as_products(
            [
                (i, column[u], column[v], a)
                for i, terms in sums
                for u, v, a in terms.iter_quadratic()
            ]
        ),
    )


def _binary_state(sample: Any, labels: list[Any], vartype: Any) -> list[float]:
    if missing := [label for label in labels if label not in sample]:
        raise chap.InputError(f"the start has no value for {missing[0]!r}")
    values = [sample[label] for label in labels]
    if others := [value for value in values if value not in vartype.value]:
        raise chap.InputError(f"the start holds {others[0]}, which is not a {vartype.name} value")
    return [value > 0 for value in values]
