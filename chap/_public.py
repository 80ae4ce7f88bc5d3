"""The public API, which the package imports when one of its names is first used."""

from chap.api.explain import explain as explain
from chap.api.qubo import QuboResult as QuboResult
from chap.api.qubo import solve_qubo as solve_qubo
from chap.api.search import Search as Search
from chap.api.solve import solve as solve
from chap.api.warmup import warmup as warmup
from chap.formats import read_model as read_model
from chap.formats import write_model as write_model
from chap.formats.qubo import read_qubo as read_qubo
from chap.formats.solution import read_solution as read_solution
from chap.formats.solution import write_solution as write_solution
from chap.model.explanation import Conflict as Conflict
from chap.model.explanation import Explanation as Explanation
from chap.model.feasibility import Verdict as Verdict
from chap.model.feasibility import check as check
from chap.model.logic import GeneralConstraint as GeneralConstraint
from chap.model.model import Model as Model
from chap.model.result import Improvement as Improvement
from chap.model.result import Incumbent as Incumbent
from chap.model.result import LeastViolation as LeastViolation
from chap.model.result import Result as Result
from chap.model.result import Solution as Solution
from chap.model.result import WorkerStats as WorkerStats
from chap.plugins._milp import milp as milp
from chap.runtime.errors import InputError as InputError
from chap.runtime.errors import StopSearch as StopSearch
