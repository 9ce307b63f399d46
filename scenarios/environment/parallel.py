"""Any number of seats, as a PettingZoo parallel environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, Run, Scenario

from .game import Game
from .seller import SELLER

try:
    from pettingzoo import ParallelEnv
except ImportError as error:
    raise ImportError("AuctionEnv needs PettingZoo: pip install pettingzoo") from error


class AuctionEnv(ParallelEnv):
    """Outside learners take seats in a scenario, whose other agents play as usual. An episode is a run.

    By default a step is a round, and an action is an array with a bid for each step of the seat's values, so
    one number for one item. In a clock auction it is the price after which to drop out. With `block`, a step
    is a block of rounds, and an action is the multiple of its value that the seat bids in them. `None`
    abstains. A seat keeps the budget and the target of the bidder that it replaces.

    A copy or a pickle of it plays the episode's actions again, and then goes on as the original would.

    Args:
        scenario: The market, mechanism, bidders and network.
        rounds: The length of an episode. With `duration`, the most rounds in it and its warm-up.
        seats: The names or numbers of the bidders to replace. By default all, or none if there is a `seller`.
        bids: If given, an action is an index into this list of bids or multipliers.
        bid_range: Otherwise, the least and the greatest. Actions are clipped to it. By default a bid is at
            least 0, and a multiplier from 0 to 5.
        public: The fields of a round's item to observe, of "round", "time", "state", "allocation", "bound",
            "supply", "reserve" and "price". One that is infinite, as with no reserve, is shown as 0.
            Where a market lists no allocations, "state" and "allocation" are the seat's own state and share.
        log: What each episode's run keeps, as in `Scenario.run`.

    Keyword Args:
        duration (str | timedelta): The length of an episode on the clock, such as "day".
        block (int | str | timedelta): The length of a step, in the episode's unit: 1_000, or "30 minutes".
        warm_up (int | str | timedelta): How long the scenario's own bidders play before each episode.
        budget (float | dict): What a seat may spend in an episode, in place of its bidder's budget. One
            number for all seats, or some by name. `math.inf` is no limit.
        target_roas (float | dict): In the same way, the least value for each unit spent. 0 is no target.
        reward (str): "utility"; "value"; or "score", the value × min(1, ROAS ÷ target)². By default a seat
            with a target, or that of an autobidder who maximises value, has the score, and others utility.
        seller (dict): Seats the seller too, as the agent "seller". Its action sets these settings of the
            mechanism, each within a range, as in `{"reserve": (0, 1)}`. Its reward is the revenue.
        engine (str): How blocks run, as in `Scenario.run`; by default "eager". Rounds run on messages.

    Attributes:
        observation_names: What each entry of a bidder's observation is, or of the seller's if it is alone.
        seller_observation_names: What each entry of the seller's is.
    """

    metadata = {"name": "gavelsim_auction_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self,
        scenario: Scenario,
        rounds: int | None = None,
        seats: Sequence[str | int] | None = None,
        bids: Sequence[float] | None = None,
        bid_range: tuple[float, float] | None = None,
        public: Sequence[str] = ("state", "allocation", "price"),
        log: str | range = "series",
        **settings: Any,
    ) -> None:
        self._game = game = Game(scenario, rounds, seats, bids, bid_range, public, log, **settings)
        self.possible_agents = list(game.names)
        self.agents: list[str] = []
        self.observation_names = game.names[self.possible_agents[0]]
        self.seller_observation_names = game.names.get(SELLER, [])
        self.observation_spaces, self.action_spaces = dict(game.observation_spaces), dict(game.action_spaces)
        self._seeds = np.random.default_rng()

    @property
    def run(self) -> Run | None:
        """The run of the last episode that finished, with its warm-up."""
        return self._game.run

    def observation_space(self, agent: str) -> Any:
        """Return the space of an agent's observations."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        """Return the space of an agent's actions."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Floats], dict[str, Any]]:
        """Start an episode, with the values that `Scenario.run` has for this seed. It fixes later ones."""
        seen = self._game.reset(int(self._seeds.integers(2**53)) if seed is None else seed)
        if seed is not None:
            self._seeds = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return seen

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Play a round or a block. Return observations, rewards, terminations, truncations and infos."""
        observations, rewards, infos = self._game.step(actions)
        ends = [dict.fromkeys(self.agents, each) for each in self._game.ends]
        if any(self._game.ends):
            self.agents = []
        return observations, rewards, *ends, infos

    def render(self) -> None:
        """There is nothing to draw: read `run` after an episode."""
