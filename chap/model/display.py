"""HTML for notebooks. All text is escaped here, and nowhere else."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import islice

MOST_ROWS = 20


def text_of(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def short_repr(instance: object, facts: Mapping[str, object]) -> str:
    listed = (f"{label}={value!r}" for label, value in facts.items() if value is not None)
    return f"{type(instance).__name__}({', '.join(listed)})"


def facts_table(title: str, facts: Mapping[str, object]) -> str:
    rows = (
        f"<tr>{_cells('th', [label])}{_cells('td', [value])}</tr>"
        for label, value in facts.items()
        if value is not None
    )
    return _table(title, rows)


def list_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], count: int = 0
) -> str:
    """A long list is cut short. With a `count`, the rows are only the first of so many."""
    left_out = max(count, len(rows)) - MOST_ROWS
    lines = [_cells("th", header), *(_cells("td", row) for row in islice(rows, MOST_ROWS))]
    if left_out > 0:
        lines.append(f'<td colspan="{len(header)}">and {left_out:,} more</td>')
    return _table(title, (f"<tr>{line}</tr>" for line in lines))


def _cells(tag: str, values: Iterable[object]) -> str:
    return "".join(f"<{tag}>{escape(text_of(value))}</{tag}>" for value in values)


def _table(title: str, rows: Iterable[str]) -> str:
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<caption>{escape(title)}</caption>{''.join(rows)}</table>"
