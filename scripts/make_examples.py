"""Writes the small models of miplib_instances/examples."""

import argparse
import random
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "miplib_instances" / "examples"

Terms = dict[str, int]


@dataclass
class Example:
    """Variables are at least zero; those that are not integer have no upper bound."""

    cost: Terms
    rows: dict[str, tuple[Terms, str, int]] = field(default_factory=dict)
    integer_upper: dict[str, int] = field(default_factory=dict)
    maximize: bool = False

    def as_lp(self) -> list[str]:
        def total(terms: Terms) -> str:
            return " ".join(f"{factor:+} {name}" for name, factor in terms.items())

        return [
            "Maximize" if self.maximize else "Minimize",
            f" cost: {total(self.cost)}",
            "Subject To",
            *(
                f" {row}: {total(terms)} {sense} {rhs}"
                for row, (terms, sense, rhs) in self.rows.items()
            ),
            "Bounds",
            *(f" {name} <= {upper}" for name, upper in self.integer_upper.items()),
            "General",
            " " + " ".join(self.integer_upper),
            "End",
        ]

    def as_mps(self) -> list[str]:
        columns = defaultdict(
            list, {name: [("cost", factor)] for name, factor in self.cost.items()}
        )
        for row, (terms, _, _) in self.rows.items():
            for name, factor in terms.items():
                columns[name].append((row, factor))
        kinds = {"<=": "L", ">=": "G", "=": "E"}
        return [
            "NAME example",
            *(["OBJSENSE", " MAX"] if self.maximize else []),
            "ROWS",
            " N cost",
            *(f" {kinds[sense]} {row}" for row, (_, sense, _) in self.rows.items()),
            "COLUMNS",
            *(f" {name} {row} {factor}" for name in columns for row, factor in columns[name]),
            "RHS",
            *(f" rhs {row} {rhs}" for row, (_, _, rhs) in self.rows.items() if rhs),
            "BOUNDS",
            *(f" UI bound {name} {upper}" for name, upper in self.integer_upper.items()),
            "ENDATA",
        ]


def knapsack(draw: random.Random) -> Example:
    """Take up to three of each item, within two capacities."""
    items = [f"item{number}" for number in range(12)]
    example = Example({item: draw.randint(10, 60) for item in items}, maximize=True)
    example.integer_upper = dict.fromkeys(items, 3)
    for resource in ("weight", "volume"):
        example.rows[resource] = {item: draw.randint(5, 40) for item in items}, "<=", 200
    return example


def facility_location(draw: random.Random) -> Example:
    """Open sites, and ship from them what each customer needs."""
    sites, customers = range(6), range(15)
    example = Example({f"open{site}": draw.randint(300, 700) for site in sites})
    example.integer_upper = dict.fromkeys(example.cost, 1)
    for customer in customers:
        shipments = {f"ship{site}_{customer}": 1 for site in sites}
        example.cost |= {name: draw.randint(1, 20) for name in shipments}
        example.rows[f"demand{customer}"] = shipments, "=", draw.randint(5, 25)
    for site in sites:
        load = {f"ship{site}_{customer}": 1 for customer in customers}
        example.rows[f"capacity{site}"] = load | {f"open{site}": -draw.randint(70, 120)}, "<=", 0
    return example


def set_cover(draw: random.Random) -> Example:
    """Small, yet too hard to prove optimal: the search runs to its time limit."""
    sets = [f"s{number}" for number in range(200)]
    example = Example(dict.fromkeys(sets, 1), integer_upper=dict.fromkeys(sets, 1))
    for element in range(400):
        example.rows[f"e{element}"] = dict.fromkeys(draw.sample(sets, 5), 1), ">=", 1
    return example


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=EXAMPLES)
    folder = parser.parse_args(argv).folder
    files = {
        "knapsack.lp": knapsack(random.Random(0)).as_lp(),
        "facility_location.mps": facility_location(random.Random(0)).as_mps(),
        "set_cover.lp": set_cover(random.Random(0)).as_lp(),
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
