"""The smallest market in which looking ahead matters."""

from .market import MarkovMarket


def commons_market(noise: str | float | None = "bernoulli") -> MarkovMarket:
    """Return a shared resource with two users. The heavy user values it more, and depletes it."""
    return MarkovMarket(
        transitions=[
            [[0.9, 0.05, 0.05], [0.15, 0.75, 0.1], [0.8, 0.15, 0.05]],
            [[0.7, 0.25, 0.05], [0.05, 0.15, 0.8], [0.3, 0.6, 0.1]],
            [[0.1, 0.6, 0.3], [0.05, 0.05, 0.9], [0.05, 0.25, 0.7]],
        ],
        rewards=[
            [[0.0, 0.9, 0.0], [0.0, 0.6, 0.0], [0.0, 0.2, 0.0]],
            [[0.0, 0.0, 0.6], [0.0, 0.0, 0.45], [0.0, 0.0, 0.15]],
        ],
        noise=noise,
        states=["healthy", "strained", "depleted"],
        allocations=["rest", "heavy use", "light use"],
        bidders=["heavy user", "light user"],
    )
