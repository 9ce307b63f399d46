"""Write the page of reproduced results: `make reproduce`, or with `ARGS=TOPIC` one section of it."""

import importlib
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .claim import measure

TOPICS = (
    "known_results",
    "bank_accounts",
    "rent_accounts",
    "rent_rivals",
    "bank_choice",
    "several_buyers",
    "strategic_buyers",
    "dynamic_vcg",
    "vcg_real_size",
    "markov_bidders",
    "autobidding",
    "pacing",
    "ad_auctions",
    "experiments",
    "learning_seats",
    "equilibria",
    "packages",
    "two_sides",
    "double_auction",
    "intervals",
    "audits",
)

INTRODUCTION = """# Reproduced results

`make reproduce` writes this page. Each row sets a claim beside a figure that gavelsim measures afresh, from
fixed seeds, in `tests/reproduce/`. An error is one standard error unless it says otherwise. A simulation
can agree with a theorem or contradict it, but cannot prove it.
"""
HEADER = "| Claim | Source | Expected | Ours | Error | Holds |\n|---|---|---|---|---|---|"


def main(page: Path, topics: list[str]) -> int:
    """Measure the claims, a topic to a core, and write their sections. Return how many do not hold."""
    sections = {each.partition("\n")[0]: each for each in page.read_text(encoding="utf-8").split("\n## ")[1:]}
    failures = 0
    with ProcessPoolExecutor() as pool:
        for title, claims in pool.map(measure, topics):
            lines = [f"{title}\n", HEADER]
            for claim in claims:
                cells = claim.statement, claim.source, claim.expected, claim.ours, claim.error
                lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells))
                lines[-1] += " | yes |" if claim.holds else " | **no** |"
                failures += not claim.holds
                print(lines[-1], file=sys.stderr, flush=True)
            sections[title] = "\n".join([*lines, ""])
    titles = (importlib.import_module(f".{topic}", __package__).TITLE for topic in TOPICS)
    page.write_text("\n## ".join([INTRODUCTION, *map(sections.__getitem__, titles)]), encoding="utf-8")
    return failures


if __name__ == "__main__":
    if set(sys.argv[2:]) - set(TOPICS):
        sys.exit(f"The topics are {', '.join(TOPICS)}")
    if failed := main(Path(sys.argv[1]), sys.argv[2:] or list(TOPICS)):
        sys.exit(f"Claims that do not hold: {failed}")
