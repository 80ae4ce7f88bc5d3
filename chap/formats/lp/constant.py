"""The objective's constant in CHAP's own LP files.

Gurobi reads a lone number as the name of a variable. So the constant is the cost of one more
variable, fixed at 1, as in Gurobi's files. A comment says so, and CHAP's reader takes it out again.
"""

import numpy as np

from chap.model.model import Model

COMMENT = "\\ The last variable, fixed at 1, stands for the objective's constant"


def without_constant_column(model: Model) -> Model:
    """The model stays as it is if someone has given that variable another use."""
    last = len(model.cost) - 1
    others = model.matrix.indices, model.products.second, model.logic.columns()
    if last < 0 or any(last in columns for columns in others):
        return model
    is_one = model.lower[last] == model.upper[last] == 1 and not model.semicontinuous[last]
    if not is_one or not model.names[last].startswith("Constant"):
        return model
    vectors = ("cost", "lower", "upper", "integer", "semicontinuous")
    return model.replace(
        **{label: np.delete(getattr(model, label), last) for label in vectors},
        matrix=model.matrix[:, :last],
        names=model.names[:last],
        offset=model.offset + model.cost[last],
        quadratic_cost=model.quadratic_cost.tocsr()[:last, :last],
    )
