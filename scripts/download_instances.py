"""Downloads the MIPLIB 2017 instances that miplib_instances/miplib.csv lists.

Files that are already there are kept, so an interrupted download resumes.
"""

import argparse
import csv
import gzip
import http.client
import sys
import urllib.request
import zlib
from pathlib import Path

INSTANCES = Path(__file__).resolve().parent.parent / "miplib_instances"
MIPLIB = "https://miplib.zib.de/WebData/instances"
TIMEOUT_SECONDS = 60


def download(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        content = response.read()
    if not gzip.decompress(content):  # this also refuses a cut file and an error page
        raise EOFError("the file is empty")
    draft = target.with_suffix(".part")
    draft.write_bytes(content)
    draft.replace(target)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all that are listed")
    parser.add_argument("--folder", type=Path, default=INSTANCES / "downloads")
    parser.add_argument("--base-url", default=MIPLIB, help="a mirror")
    arguments = parser.parse_args(argv)
    listed = csv.DictReader((INSTANCES / "miplib.csv").read_text().splitlines())
    arguments.folder.mkdir(parents=True, exist_ok=True)
    failures = 0
    for name in arguments.names or [row["name"] for row in listed]:
        target = arguments.folder / f"{name}.mps.gz"
        try:
            if not target.exists():
                download(f"{arguments.base_url.rstrip('/')}/{target.name}", target)
            print(target)
        except (OSError, EOFError, zlib.error, http.client.HTTPException) as error:
            print(f"{name}: {error}", file=sys.stderr)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
