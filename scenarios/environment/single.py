"""One seat, as a Gymnasium environment."""

from typing import Any

import gymnasium

from gavelsim.simulator import Floats, InputError, Run, Scenario

from .game import Game


class SeatEnv(gymnasium.Env):
    """`AuctionEnv` with one seat: a bidder's, or the seller's.

    Its id for `gymnasium.make` and `make_vec` is "gavelsim.scenarios.environment:gavelsim/Seat-v0".

    Args:
        scenario: The market, mechanism, bidders and network.
        rounds: The length of an episode, unless it has a `duration`.
        seat: The name or number of the bidder to replace. By default the first, unless there is a `seller`.
        render_mode: Only None: there is nothing to draw.
        settings: The other arguments of `AuctionEnv`. By rounds, it needs `bids` or `bid_range`.

    Attributes:
        observation_names: What each entry of an observation is.
    """

    def __init__(
        self,
        scenario: Scenario,
        rounds: int | None = None,
        seat: str | int | None = None,
        *,
        render_mode: None = None,
        **settings: Any,
    ) -> None:
        has_seller = settings.get("seller") is not None
        if "seats" in settings or (has_seller and seat is not None):
            raise InputError("SeatEnv takes one seat, or else the seller's: for several, use AuctionEnv")
        if all(settings.get(name) is None for name in ("block", "bids", "bid_range", "seller")):
            raise InputError("learners need limits on their actions: give bid_range=(0, most), bids or block")
        self._game = Game(scenario, rounds, [] if has_seller else [0 if seat is None else seat], **settings)
        ((self._agent, self.observation_names),) = self._game.names.items()
        self.observation_space = self._game.observation_spaces[self._agent]
        self.action_space = self._game.action_spaces[self._agent]

    @property
    def run(self) -> Run | None:
        """The run of the last episode that finished, with its warm-up."""
        return self._game.run

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Floats, dict[str, Any]]:
        """Start an episode, with the values that `Scenario.run` has for this seed. It fixes later ones."""
        super().reset(seed=seed)
        observations, infos = self._game.reset(int(self.np_random.integers(2**53)) if seed is None else seed)
        return observations[self._agent], infos[self._agent]

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        """Play a round or a block. Return the observation, reward, termination, truncation and info."""
        observations, rewards, infos = self._game.step({self._agent: action})
        return observations[self._agent], rewards[self._agent], *self._game.ends, infos[self._agent]
