import inspect
import math

import pytest

from gavelsim.agents import EXP3, ClickRateBidder, Poisoner
from gavelsim.scenarios.catalog import find_scenario, gallery, load_scenario
from gavelsim.simulator import InputError


@pytest.mark.parametrize("bad", ["abc", math.nan])
@pytest.mark.parametrize("name", gallery())
def test_every_setting_is_checked_by_name(name, bad):
    for setting in inspect.signature(find_scenario(name)).parameters:
        with pytest.raises(InputError, match=setting):
            load_scenario(name, {setting: bad})


@pytest.mark.parametrize(
    ("name", "mechanism", "setting"),
    [("bank-account", "monopoly-price", "exploration"), ("commons-learning", "dynamic-vcg", "delay")],
)
def test_a_setting_that_the_mechanism_lacks_is_checked_too(name, mechanism, setting):
    with pytest.raises(InputError, match=setting):
        load_scenario(name, {"mechanism": mechanism, setting: -1})


@pytest.mark.parametrize(("name", "setting"), [("second-price", "bidders"), ("bank-account", "buyers")])
def test_a_billion_bidders_are_refused_before_they_are_listed(name, setting):
    with pytest.raises(InputError, match=f"{setting} is 1000000000: .* to 1,000,000"):
        load_scenario(name, {setting: 10**9})


def test_text_is_not_taken_for_true():
    for make in (
        lambda: EXP3([1], relative="no"),
        lambda: ClickRateBidder(1, whole="no"),
        lambda: Poisoner(keeps_buying="no"),
    ):
        with pytest.raises(InputError, match="True or False"):
            make()
