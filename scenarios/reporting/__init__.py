"""One self-contained HTML page for a run or a comparison."""

from .writing import report

__all__ = ["report"]
