"""Search for profitable lies, and hold a mechanism to what it guarantees."""

from .auditor import audit
from .liar import Liar
from .packages import PackageLiar
from .results import Audit, Check, Lie

__all__ = ["Audit", "Check", "Liar", "Lie", "PackageLiar", "audit"]
