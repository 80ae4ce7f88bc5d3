"""Says what to install when a plug-in's package is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"this needs {error.name}: pip install 'chap-mip[{extra}]'"
        raise ModuleNotFoundError(advice, name=error.name) from error
