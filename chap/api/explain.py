"""`explain`. The search is imported on first use."""

from os import PathLike

from chap.formats import read_model
from chap.model import Model
from chap.model.explanation import Explanation
from chap.model.options import Options, default_threads


def explain(
    model: Model | str | PathLike[str],
    *,
    time_limit: float = 20.0,
    threads: int | None = None,
    seed: int = 0,
) -> Explanation:
    """Find out why a model, or a model file, has no solution or no best one.

    An infeasible model gets a small conflict of rows and bounds, and the point that breaks least.
    An unbounded one gets a ray. It ends once all that is proven, or else at the time limit or at
    Ctrl-C with what it has found so far.
    """
    options = Options(time_limit, default_threads() if threads is None else threads, "cpu", seed)
    model = model if isinstance(model, Model) else read_model(model)

    from chap.analysis.inquiry import Inquiry

    return Inquiry(model, options).run()
