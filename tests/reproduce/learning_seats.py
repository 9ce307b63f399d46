"""Does a policy that is trained through the environment beat the best fixed multiplier?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import optimize, stats

from gavelsim.agents import Budgeted, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.environment import SeatEnv
from gavelsim.scenarios.gallery import marketplace
from gavelsim.simulator import Scenario

from .claim import Claim

TITLE = "A policy trained through the environment"

FRESH = 10**6
"""Seeds from here on are never trained on."""


def play(env, weights, seed):
    """An episode's reward. The multiplier is log-linear in how far the budget is ahead, and the time left."""
    seen, total, is_over = env.reset(seed=seed)[0], 0.0, False
    while not is_over:
        time_left, budget_left, period_left = seen[:3]
        ahead = np.log((budget_left + 0.01) / (period_left + 0.01))
        seen, reward, is_over, *_ = env.step(np.exp(weights @ [1, ahead, time_left - 0.5]))
        total += reward
    return total


def cross_entropy(env, generations, episodes, candidates=12):
    """Return weights that start at the truthful policy's. A generation's candidates share their seeds."""
    generator, mean, spread = np.random.default_rng(0), np.zeros(3), np.full(3, 0.5)
    for generation in range(generations):
        tried = generator.normal(mean, spread, (candidates, 3))
        seeds = range(generation * episodes, (generation + 1) * episodes)
        rewards = [sum(play(env, weights, seed) for seed in seeds) for weights in tried]
        best = tried[np.argsort(rewards)[-candidates // 4 :]]
        mean, spread = best.mean(axis=0), (spread + best.std(axis=0)) / 2
    return mean


def gain(learned, fixed):
    """The mean gain over the best row of `fixed`, and half its paired 95% interval, as shares of that row."""
    best = fixed[fixed.mean(axis=1).argmax()]
    gains = (learned - best) / best.mean()
    return gains.mean(), stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)


def uniform_rival(generations, episodes):
    """The gain in 100 second-price auctions. Fixed multipliers are played in NumPy, 0.005 apart."""
    rounds, budget, seeds = 100, 4.0, range(FRESH, FRESH + episodes)
    scenario = Scenario(
        PrivateValues(stats.uniform()), SecondPrice(), [Budgeted(Truthful(), budget), Truthful()]
    )
    env = SeatEnv(scenario, rounds, block=10, reward="value", log="full")
    weights = cross_entropy(env, generations, episodes=6)
    learned, values = [], []
    for seed in seeds:
        learned.append(play(env, weights, seed))
        values.append(env.run.table("bids").value.to_numpy().reshape(rounds, 2))
    multipliers = np.arange(0.2, 1.5, 0.005)[:, None]
    fixed, spent = np.zeros((2, len(multipliers), episodes))
    for own, rival in np.transpose(values, (1, 2, 0)):
        wins = np.minimum(multipliers * own, budget - spent) > rival
        fixed, spent = fixed + wins * own, spent + wins * rival
    return gain(np.array(learned), fixed)


def surprise(simulation):
    """Multiply the rivals' budgets by one draw from 1/3 to 3, which the seat is not shown."""
    factor = 3 ** np.random.default_rng(simulation.seed).uniform(-1, 1)
    for rival in simulation.bidders[1:]:
        rival.budget *= factor
    yield simulation.env.timeout(0)


def small_marketplace(generations, episodes, processes=(surprise,)):
    """The gain in a day's score among seven autobidders. The best fixed multiplier is found to 1%."""
    scenario = marketplace.scenario(advertisers=8, per_day=2_000, budgets=0.1)
    scenario = replace(scenario, market=replace(scenario.market, expected=True), processes=processes)
    by_hours, at_once = (SeatEnv(scenario, duration="day", block=block) for block in ("hour", "day"))
    weights, fixed = cross_entropy(by_hours, generations, episodes=3), []
    seeds = range(2 * FRESH, 2 * FRESH + episodes)

    def loss(level):
        fixed.append([play(at_once, np.array([level, 0, 0]), seed) for seed in seeds])
        return -np.mean(fixed[-1])

    optimize.minimize_scalar(loss, bounds=(-2, 1), options={"xatol": 0.01})
    return gain(np.array([play(by_hours, weights, seed) for seed in seeds]), np.array(fixed))


def claims() -> Iterator[Claim]:
    mean, half_interval = uniform_rival(generations=8, episodes=300)
    yield Claim(
        "In 100 second-price auctions against a uniform rival, with a budget of 4, a policy of three weights "
        "trained by the cross-entropy method wins more value than any fixed multiplier",
        "300 fresh seeds",
        "a gain over the fixed multiplier that is best on those seeds",
        f"{mean:+.1%}",
        f"± {half_interval:.1%} (paired, 95%)",
        mean > half_interval,
    )
    mean, half_interval = small_marketplace(generations=8, episodes=30)
    yield Claim(
        "In a day of `marketplace` with 8 advertisers, 2,000 requests and a tenth of the budgets, where the "
        "rivals' budgets are an unknown multiple from 1/3 to 3, the same training beats any fixed "
        "multiplier's expected score",
        "30 fresh seeds",
        "a gain over the fixed multiplier that is best on those seeds",
        f"{mean:+.1%}",
        f"± {half_interval:.1%} (paired, 95%)",
        mean > half_interval,
    )
