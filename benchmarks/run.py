"""Run the benchmarks. The terminal shows each figure beside its target, and the manual gets the figures.

python benchmarks/run.py [TOPIC…] [--write]
"""

import argparse
import importlib
import os
import platform
import sys
from pathlib import Path

TOPICS = (
    "engines",
    "values",
    "scaling",
    "starting",
    "bank",
    "vcg",
    "marketplace",
    "stepping",
    "equilibria",
    "packages",
    "two_sides",
    "sweeps",
    "replay",
    "storage",
    "billion",
)
PAGE = Path(__file__).resolve().parents[1] / "docs" / "background" / "benchmarks.md"
MARKER = "<!-- The rest of this page is written by benchmarks/run.py --write. -->"


def title_of(topic: str) -> str:
    return (importlib.import_module(topic).__doc__ or topic).partition("\n")[0]


def write(machine: str, topic: str, table: str) -> None:
    """Put one topic's table in the manual, and keep the others'."""
    method, _, results = PAGE.read_text(encoding="utf-8").partition(MARKER)
    _, *paragraphs = results.strip().split("\n\n")
    tables = dict(zip(paragraphs[::2], paragraphs[1::2], strict=True)) | {title_of(topic): table}
    sections = [f"{title}\n\n{tables[title]}" for title in map(title_of, TOPICS) if title in tables]
    PAGE.write_text("\n\n".join([method + MARKER, machine, *sections]) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure gavelsim beside its baselines.")
    parser.add_argument(
        "topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; all by default"
    )
    parser.add_argument("--write", action="store_true", help="put the results in the manual")
    arguments = parser.parse_args()
    if set(arguments.topics) - set(TOPICS):
        parser.error(f"the topics are {', '.join(TOPICS)}")
    # Figures of compiling are of compiling afresh. Those of the cache make one of their own.
    os.environ["GAVELSIM_CACHE"] = "off"
    machine = (
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, "
        f"with {os.cpu_count()} cores."
    )
    print(machine)
    missed = 0
    for topic in arguments.topics or TOPICS:
        lines = ["| Work | Measured | Note |", "|---|---|---|"]
        print(f"\n{title_of(topic)}")
        for row in importlib.import_module(topic).measure():
            lines.append(f"| {row.work} | {row.measured} | {row.note} |")
            verdict = f" [{'met' if row.met else 'MISSED'}: {row.target}]" if row.target else ""
            print(f"  {row.work}: {row.measured}{verdict}. {row.note}", flush=True)
            missed += not row.met
        if arguments.write:
            write(machine, topic, "\n".join(lines))
    print(f"\nTargets missed: {missed}", file=sys.stderr)


if __name__ == "__main__":
    main()
