"""The exact QUBO solver as a dimod sampler, for Ising models and D-Wave's tools."""

from typing import Any

import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins._extras import needs_extra

with needs_extra("dimod"):
    import dimod

__all__ = ["ChapSampler"]


class ChapSampler(dimod.Sampler):  # type: ignore[misc]
    """Returns the `top` lowest states. `info["status"]` says whether they are proven."""

    @property
    def parameters(self) -> dict[str, list[str]]:
        names = "method", "top", "device", "threads", "time_limit", "checkpoint", "cluster"
        return {name: [] for name in names}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def sample(self, bqm: dimod.BinaryQuadraticModel, **parameters: Any) -> dimod.SampleSet:
        """The parameters are those of `chap.solve_qubo`."""
        labels = list(bqm.variables)
        binary = dimod.BinaryQuadraticModel(bqm, dtype=np.float64)
        binary.change_vartype(dimod.BINARY)
        linear, (rows, columns, values), _ = binary.to_numpy_vectors(labels)
        pairs = sp.coo_array((values, (rows, columns)), shape=(len(labels), len(labels)))
        matrix = pairs + sp.diags_array(linear) if labels else pairs
        result = chap.solve_qubo(matrix, **self.remove_unknown_kwargs(**parameters))
        states = 2 * result.states - 1 if bqm.vartype is dimod.SPIN else result.states
        info = {"status": result.status, "device": result.device, "seconds": result.seconds}
        return dimod.SampleSet.from_samples_bqm((states.astype(np.int8), labels), bqm, info=info)
