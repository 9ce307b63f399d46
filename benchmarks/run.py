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
    "sweeps",
    "replay",
    "storage",
    "billion",
)
PAGE = Path(__file__).resolve().parents[1] / "docs" / "background" / "benchmarks.md"
MARKER = "<!-- The rest of this page is written by benchmarks/run.py --write. -->"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure gavelsim beside its baselines.")
    parser.add_argument(
        "topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; all by default"
    )
    parser.add_argument("--write", action="store_true", help="put the results in the manual")
    arguments = parser.parse_args()
    if set(arguments.topics) - set(TOPICS) or (arguments.write and arguments.topics):
        parser.error(f"the topics are {', '.join(TOPICS)}, and --write needs them all")
    # Figures of compiling are of compiling afresh. Those of the cache make one of their own.
    os.environ["GAVELSIM_CACHE"] = "off"
    lines = [
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, "
        f"with {os.cpu_count()} cores."
    ]
    print(lines[0])
    missed = 0
    for topic in arguments.topics or TOPICS:
        module = importlib.import_module(topic)
        title = (module.__doc__ or topic).partition("\n")[0]
        lines += ["", title, "", "| Work | Measured | Note |", "|---|---|---|"]
        print(f"\n{title}")
        for row in module.measure():
            lines.append(f"| {row.work} | {row.measured} | {row.note} |")
            verdict = f" [{'met' if row.met else 'MISSED'}: {row.target}]" if row.target else ""
            print(f"  {row.work}: {row.measured}{verdict}. {row.note}", flush=True)
            missed += not row.met
    if arguments.write:
        method = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
        PAGE.write_text("\n".join([method + MARKER, "", *lines, ""]), encoding="utf-8")
    print(f"\nTargets missed: {missed}", file=sys.stderr)


if __name__ == "__main__":
    main()
