"""Small random models with logic and products, and their optima by enumeration."""

import itertools

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

import chap

LOGIC = ("indicators", "sos1", "sos2", "min", "max", "abs", "and", "or", "piecewise")
BINARIES, COLUMNS = 3, 7


def random_model(random, kinds, *, continuous=0.0, unbounded=0.0):
    """The kinds are those of `LOGIC`, "objective" and "rows". The binaries come first."""
    is_other = np.arange(COLUMNS) >= BINARIES
    lower = np.where(is_other, random.integers(-2, 1, COLUMNS), 0.0)
    upper = np.where(is_other, lower + random.integers(2, 5, COLUMNS), 1.0)
    inside = random.integers(lower, upper + 1)
    matrix = random.integers(-3, 4, (4, COLUMNS)) * (random.random((4, COLUMNS)) < 0.5)
    activity = matrix @ inside
    parts = {"quadratic_rows": {}, "sos1": [], "sos2": [], "general_constraints": []}
    for kind in kinds:
        others = random.permutation(np.arange(BINARIES, COLUMNS)).tolist()
        terms = random.integers(-3, 4, (COLUMNS,) * 2) * (random.random((COLUMNS,) * 2) < 0.15)
        if kind == "objective":
            parts["quadratic_cost"] = terms
        elif kind == "rows":
            parts["quadratic_rows"][row := random.integers(4)] = terms
            activity[row] += inside @ terms @ inside
        elif kind == "indicators":
            parts[kind] = {r: (random.integers(BINARIES), random.integers(2)) for r in (0, 1, 2)}
            activity[:3] += random.integers(-3, 4, 3)
        elif kind in ("sos1", "sos2"):
            parts[kind].append(random.permutation(COLUMNS)[:4].tolist())
        else:
            parts["general_constraints"].append(_general(random, kind, others))
    below, above = random.choice([0, 2, np.inf, np.inf], (2, 4))
    lower[is_other & (random.random(COLUMNS) < unbounded)] = -np.inf
    upper[is_other & (random.random(COLUMNS) < unbounded)] = np.inf
    return chap.Model(
        random.integers(-5, 6, COLUMNS),
        matrix,
        row_lower=activity - below,
        row_upper=activity + above,
        lower=lower,
        upper=upper,
        integer=~is_other | (random.random(COLUMNS) >= continuous),
        offset=3,
        maximize=random.random() < 0.5,
        **parts,
    )


def _general(random, function, others):
    if function in ("and", "or"):
        result, *operands = random.permutation(BINARIES).tolist()
        return chap.GeneralConstraint(function, result, operands)
    if function == "abs":
        return chap.GeneralConstraint(function, others[0], others[1:2])
    if function == "piecewise":
        x = np.cumsum([-2, 1, random.integers(3), 2][: random.choice([2, 4, 4])])
        points = list(zip(x, random.integers(-2, 3, len(x)), strict=True))
        return chap.GeneralConstraint(function, others[0], others[1:2], points=points)
    constant = random.choice([None, -1, 0, 1])
    return chap.GeneralConstraint(function, others[0], others[1:3], constant=constant)


def _alternatives(model):
    """For each logical constraint, the systems of which one must hold: (terms, lower, upper)."""
    unit, inf, matrix = np.eye(len(model.cost)), np.inf, model.matrix.toarray()
    for row, (binary, value) in model.indicators.items():
        holds = matrix[row], model.row_lower[row], model.row_upper[row]
        yield [[(unit[binary], 1 - value, 1 - value)], [(*holds, row)]]
    for width, sets in (1, model.sos1), (2, model.sos2):
        for members in sets:
            outside = (members[:k] + members[k + width :] for k in range(len(members) - width + 1))
            yield [[(unit[j], 0, 0) for j in zeros] for zeros in outside]
    for c in model.general_constraints:
        y, xs = unit[c.result], [unit[j] for j in c.operands]
        if c.function == "piecewise":
            pieces, last = [], len(c.points) - 2
            for k, ((x0, y0), (x1, y1)) in enumerate(itertools.pairwise(c.points)):
                if x0 < x1:
                    slope, span = (
                        (y1 - y0) / (x1 - x0),
                        (x0 if k else -inf, inf if k == last else x1),
                    )
                    pieces.append([(xs[0], *span), (y - slope * xs[0], *[y0 - slope * x0] * 2)])
            yield pieces
            continue
        lines = [(x, 0) for x in xs] + [(-xs[0], 0)] * (c.function == "abs")
        lines += [] if c.constant is None else [(0 * y, c.constant)]
        is_least = c.function in ("min", "and")
        beyond = [(y - x, -inf, k) if is_least else (y - x, k, inf) for x, k in lines]
        yield [[*beyond, (y - x, k, k)] for x, k in lines]


def _plain_rows(model):
    rows = zip(model.matrix.toarray(), model.row_lower, model.row_upper, itertools.count())
    return [row for row in rows if row[3] not in model.indicators]


def solutions(model):
    """All points of a model with bounded integers only, whether each is one, and its objective."""
    ranges = (range(int(a), int(b) + 1) for a, b in zip(model.lower, model.upper, strict=True))
    points = np.array(list(itertools.product(*ranges)), float)

    def quadratic(matrix):
        return (points @ matrix.toarray() * points).sum(axis=1)

    def hold(system):
        is_solution = np.ones(len(points), bool)
        for terms, low, high, *row in system:
            activity = points @ terms
            if row and row[0] in model.quadratic_rows:
                activity += quadratic(model.quadratic_rows[row[0]])
            is_solution &= (activity >= low - 1e-9) & (activity <= high + 1e-9)
        return is_solution

    is_solution = hold(_plain_rows(model))
    for systems in _alternatives(model):
        is_solution &= np.any([hold(system) for system in systems], axis=0)
    return points, is_solution, points @ model.cost + quadratic(model.quadratic_cost) + model.offset


def optimum(model):
    """A number, "infeasible" or "unbounded". With products, all must be bounded integers."""
    sign = -1 if model.maximize else 1
    if model.integer.all() and np.isfinite([model.lower, model.upper]).all():
        _, is_solution, objective = solutions(model)
        least = (sign * objective[is_solution]).min(initial=np.inf)
    else:
        choices = itertools.product(*_alternatives(model))
        least = min(_least(model, [*_plain_rows(model), *itertools.chain(*c)]) for c in choices)
    return {np.inf: "infeasible", -np.inf: "unbounded"}.get(least, sign * least)


def _least(model, system):
    """Within a box, which only an unbounded model's optimum touches."""
    sign, (terms, low, high) = (
        -1 if model.maximize else 1,
        zip(*(r[:3] for r in system), strict=True),
    )
    box = Bounds(model.lower.clip(min=-1e4), model.upper.clip(max=1e4))
    rows = LinearConstraint(np.array(terms), low, high)
    options = {"mip_rel_gap": 0, "presolve": False}  # that of SciPy 1.13 gives wrong optima
    result = milp(
        sign * model.cost, constraints=rows, bounds=box, integrality=model.integer, options=options
    )
    if result.x is None:
        return np.inf
    return -np.inf if result.fun < -400 else result.fun + sign * model.offset
