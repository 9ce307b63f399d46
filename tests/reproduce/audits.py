"""Does `audit` catch planted faults?"""

from collections.abc import Iterator

from gavelsim.scenarios.auditing import audit
from gavelsim.scenarios.auditing.planted import planted_faults

from .claim import Claim

TITLE = "Audits"


def claims() -> Iterator[Claim]:
    for fault, scenario in planted_faults().items():
        faults = audit(scenario).faults
        found = f"{faults[0].name}: {faults[0].detail}" if faults else "no fault"
        yield Claim(
            f"A default audit catches {fault}", "gavelsim", "a fault", found, "as shown", bool(faults)
        )
