"""The CUDA source as NVRTC gets it. This needs neither CuPy nor a GPU."""

from pathlib import Path

FOLDER = Path(__file__).parent
HEADERS = ("common.cuh", "team.cuh")
OPTIONS = ("--std=c++17",)


def units() -> list[str]:
    return sorted(path.name for path in FOLDER.glob("*.cu"))


def source_of(unit: str) -> str:
    """The headers are pasted in, since CuPy's cache would not notice a change to an include."""
    return "".join(f'#line 1 "{name}"\n{(FOLDER / name).read_text()}' for name in (*HEADERS, unit))
