"""A key changes with all that compiled code reads, and with nothing else."""

import re
import sys
import time
from types import ModuleType

import numba
import pytest

from gavelsim.simulator.code.digest import digest
from gavelsim.simulator.compiler import keys
from gavelsim.simulator.compiler.survey import Survey

SOURCE = """
import enum
import numpy as np
from math import sqrt
from gavelsim.simulator import Constant
import settings

RATE, TABLE = 0.5, np.arange(4.0)

class Mode(enum.Enum):
    LOW = 1

def helper(x, extra=0.125):
    return sqrt(x) * RATE + extra

def scaled(by):
    return lambda x: by * x

def one(x): return x + 1
def two(x): return x + 2

class Left:
    def value(self): return 10.0

class Right:
    def value(self): return 20.0

class Root:
    def __init__(self):
        self.level, self.weights, self.rule, self.seats = 1.5, np.ones(3), "first", Constant(5)
        self.curve, self.first, self.second = scaled(3.0), one, two
        self.parts, self.chosen, self.notes = [Left(), Right()], Left(), "unread"

    @property
    def top(self):
        return 7.0

    def run(self):
        self.level = helper(TABLE[1]) + self.weights[0] + self.top + settings.FLOOR + Mode.LOW.value
        self.level += self.curve(self.seats) + self.first(1) - self.second(1) + (self.rule == "first")
        self.level += self.parts[0].value() + self.chosen.value()
"""


@pytest.fixture
def key_of(monkeypatch):
    def find(old="", new="", floor=0.0):
        assert old in SOURCE
        settings = ModuleType("settings")
        settings.FLOOR = floor
        monkeypatch.setitem(sys.modules, "settings", settings)
        scope = {"__name__": "script"}
        exec(SOURCE.replace(old, new), scope)
        return keys.key_for(Survey(scope["Root"](), "run"), "run")

    return find


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 0.5,", "= 0.6,"),
        ("arange(4.0)", "arange(1.0, 5)"),
        ("from math", "from cmath"),
        ("LOW = 1", "LOW = 2"),
        ("0.125", "0.250"),
        ("* RATE", "/ RATE"),
        ("scaled(3.0)", "scaled(4.0)"),
        ("one, two", "two, one"),
        ("20.0", "30.0"),
        ("7.0", "8.0"),
        ("= 1.5,", "= 1,"),
        ("np.ones(3)", "np.ones(3, int)"),
        ('== "first"', '== "last"'),
        ("Constant(5)", "Constant(6)"),
        ("], Left()", "], Right()"),
        ("import enum", "import enum\n"),
    ],
)
def test_an_edit_changes_the_key(key_of, old, new):
    assert len({key_of(), key_of(old, new), None}) == 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("= 1.5,", "= 2.5,"),
        ("np.ones(3)", "np.zeros(9)"),
        ('"unread"', "{}"),
        ('"first", C', '"last", C'),
        ("[Left(),", "[Left(), Left(),"),
    ],
)
def test_other_numbers_and_lengths_keep_the_key(key_of, old, new):
    assert key_of(old, new) == key_of() is not None


def test_a_modules_member_and_numbas_version_and_settings_change_the_key(key_of, monkeypatch):
    found = {None, key_of(), key_of(floor=0.1)}
    monkeypatch.setattr(numba, "__version__", "99")
    found.add(key_of())
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    assert len({*found, key_of()}) == 5


def test_a_function_that_the_user_compiled_has_no_key(key_of):
    assert key_of("def helper", "import numba\n@numba.njit\ndef helper") is None


def test_a_class_attribute_that_cannot_be_read_means_no_key(key_of):
    assert (
        key_of("class Left:", "import ctypes\nclass Left:\n    level = ctypes.pointer(ctypes.c_int())")
        is None
    )


def test_gavelsims_source_counts_only_as_it_was_imported(tmp_path, monkeypatch):
    def source(text, imported_after):
        (tmp_path / "agents" / "__init__.py").write_text(text)
        monkeypatch.setattr(keys, "IMPORTED_AT", time.time() + imported_after)
        return keys._source.__wrapped__()

    (tmp_path / "agents").mkdir()
    monkeypatch.setattr(keys, "__file__", str(tmp_path / "simulator" / "compiler" / "keys.py"))
    assert len({source("a = 1", 60), source("a = 2", 60), source("a = 1", 60), None}) == 3
    assert source("a = 3", -60) is None


def test_a_compiled_pattern_can_be_read(key_of):
    assert key_of("class Left:", "import re\nclass Left:\n    form = re.compile('a')") is not None
    assert digest(re.compile("a")) != digest(re.compile("b"))
