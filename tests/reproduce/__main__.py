"""Write the page of reproduced results: `make reproduce`."""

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
    "intervals",
    "audits",
)

INTRODUCTION = """# Reproduced results

`make reproduce` writes this page. Each row sets a claim beside a figure that gavelsim measures afresh, from
fixed seeds, in `tests/reproduce/`. An error is one standard error unless it says otherwise. A simulation
can agree with a theorem or contradict it, but cannot prove it.
"""
HEADER = "| Claim | Source | Expected | Ours | Error | Holds |\n|---|---|---|---|---|---|"


def main(page: Path) -> int:
    """Measure every claim, a topic to a core, and write the page. Return how many do not hold."""
    lines, failures = [INTRODUCTION], 0
    with ProcessPoolExecutor() as pool:
        for title, claims in pool.map(measure, TOPICS):
            lines += [f"## {title}\n", HEADER]
            for claim in claims:
                cells = claim.statement, claim.source, claim.expected, claim.ours, claim.error
                lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells))
                lines[-1] += " | yes |" if claim.holds else " | **no** |"
                failures += not claim.holds
                print(lines[-1], file=sys.stderr, flush=True)
            lines.append("")
    page.write_text("\n".join(lines), encoding="utf-8")
    return failures


if __name__ == "__main__":
    if failed := main(Path(sys.argv[1])):
        sys.exit(f"Claims that do not hold: {failed}")
