import numpy as np
import pytest

import chap
from tests import reference


def test_it_solves_for_the_continuous_variables_without_simplex():
    """Facility location, with dense equalities on the flows that propagation cannot meet."""
    random = np.random.default_rng(0)
    mixes = random.random((6, 20))
    model = chap.Model(
        np.append(random.integers(5, 20, 20), random.random(20)),
        np.block([[np.zeros((6, 20)), mixes], [-3 * np.eye(20), np.eye(20)]]),
        row_lower=np.append(mixes.sum(axis=1), np.full(20, -np.inf)),
        row_upper=np.append(mixes.sum(axis=1), np.zeros(20)),
        upper=np.repeat([1, 3], 20),
        integer=np.arange(40) < 20,
    )
    result = chap.solve(model, workers=["pdhg", "glide"], threads=1, device="cpu", work_limit=3e7)
    assert result.workers["glide"].improvements > 0
    optimum = reference.highs_optimum(reference.space_of(model).program)
    assert result.objective == pytest.approx(optimum, rel=0.6)
