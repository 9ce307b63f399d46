import pandas as pd


def assert_same_log(first, second):
    assert first.tables == second.tables
    for name in first.tables:
        pd.testing.assert_frame_equal(first.table(name), second.table(name), rtol=1e-12, atol=1e-13, obj=name)


def assert_engines_agree(scenario, rounds=2_000, seed=1):
    """Run on both engines, compare every table, and return the compiled run."""
    compiled = scenario.run(rounds, seed, engine="compiled")
    assert_same_log(scenario.run(rounds, seed, engine="messages"), compiled)
    return compiled
