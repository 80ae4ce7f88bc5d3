"""What `explain` hands back."""

from dataclasses import dataclass, field
from typing import Literal

from chap.model.display import MOST_ROWS, facts_table, list_table, short_repr
from chap.model.model import Model
from chap.model.result import LeastViolation
from chap.model.wording import lower_bound_text, row_text, upper_bound_text
from chap.runtime.arrays import Floats

Finding = Literal["infeasible", "unbounded", "feasible", "unknown"]


@dataclass(frozen=True, eq=False)
class Conflict:
    """Rows, bounds, and sets and functions (`logic`) that cannot all hold; `model` has just those.

    Each variable keeps its kind: integer, binary or semi-continuous. If it is not `proven`, a
    search has only failed to satisfy them. If it is `minimal`, any one less can be satisfied.
    """

    rows: tuple[str, ...]
    lower: tuple[str, ...]
    upper: tuple[str, ...]
    logic: tuple[str, ...]
    proven: bool
    minimal: bool
    model: Model

    def __repr__(self) -> str:
        return f"<Conflict: {self}>"

    def __str__(self) -> str:
        counts = {"row": len(self.rows), "bound": len(self.lower) + len(self.upper)}
        counts |= {"logical constraint": len(self.logic)} if self.logic else {}
        size = ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items())
        if not self.proven:
            return f"{size} (suspected, not proven)"
        return f"{size} (proven, {'minimal' if self.minimal else 'perhaps not minimal'})"

    def _sections(self, most: int) -> list[tuple[str, list[str], int]]:
        """For each kind of member that it has: a title, the first ones as text, and their count."""
        model, column = self.model, {name: at for at, name in enumerate(self.model.names)}
        bounds = [lower_bound_text(model, column[name]) for name in self.lower[:most]]
        bounds += [upper_bound_text(model, column[name]) for name in self.upper[:most]]
        rows = [row_text(model, row) for row in range(len(self.rows))[:most]]
        sections = [
            ("rows", rows, len(self.rows)),
            ("bounds", bounds[:most], len(self.lower) + len(self.upper)),
            ("logic", list(self.logic[:most]), len(self.logic)),
        ]
        return [section for section in sections if section[2]]

    def _repr_html_(self) -> str:
        tables = [
            list_table("", [title], [[line] for line in lines], count)
            for title, lines, count in self._sections(MOST_ROWS)
        ]
        return facts_table("", {"conflict": self}) + "".join(tables)


@dataclass(frozen=True, eq=False)
class Explanation:
    """`infeasible` and `unbounded` are proven. With `feasible` or `unbounded`, `x` is a solution.

    From there, the objective improves without end along the `ray`, which maps names to steps.
    """

    status: Finding
    seconds: float
    conflict: Conflict | None = None
    least_violation: LeastViolation | None = None
    x: Floats | None = None
    ray: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        facts = {"conflict": self.conflict, "least_violation": self.least_violation}
        return short_repr(self, {"status": self.status, **facts, "ray": self.ray or None})

    def _repr_html_(self) -> str:
        facts = {"status": self.status, "time": f"{self.seconds:.2f} s"}
        tables = [facts_table("CHAP's explanation", facts)]
        tables += [part._repr_html_() for part in (self.conflict, self.least_violation) if part]
        if self.ray:
            tables.append(list_table("The ray", ("variable", "step"), list(self.ray.items())))
        return "".join(tables)
