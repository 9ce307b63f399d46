"""Which way the money goes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gavelsim.simulator import Run


def payment_sign(run: "Run") -> float:
    """Return 1 where bidders pay, and −1 where they are paid, so that the log's "revenue" is spending."""
    return -1.0 if run.manifest["kind"] == "procurement" else 1.0
