"""Environments in which outside learners take the seats of bidders, or the seller's.

Importing this package registers `SeatEnv` with Gymnasium. Only `AuctionEnv` needs PettingZoo.
"""

from typing import TYPE_CHECKING, Any

try:
    import gymnasium
except ImportError as error:
    raise ImportError(
        "SeatEnv needs Gymnasium, and AuctionEnv PettingZoo too: pip install gymnasium pettingzoo"
    ) from error

from .single import SeatEnv

if TYPE_CHECKING:
    from .parallel import AuctionEnv

__all__ = ["AuctionEnv", "SeatEnv"]

gymnasium.register("gavelsim/Seat-v0", entry_point=f"{__name__}:SeatEnv")


def __getattr__(name: str) -> Any:
    if name != "AuctionEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .parallel import AuctionEnv

    return AuctionEnv
