"""Find scenarios and mechanisms by the names that users type."""

import ast
import difflib
import hashlib
import importlib
import inspect
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gavelsim import agents
from gavelsim.simulator import InputError, Mechanism, Scenario
from gavelsim.simulator.saving.scripts import load_script

_GALLERY = Path(__file__).with_name("gallery")


def gallery() -> dict[str, str]:
    """Return the name and the one-line description of each scenario in the gallery."""
    return {
        file.stem.replace("_", "-"): (ast.get_docstring(ast.parse(file.read_bytes())) or "").partition("\n")[
            0
        ]
        for file in sorted(_GALLERY.glob("[!_]*.py"), key=lambda file: file.stem)
    }


def find_scenario(source: str | Path) -> Any:
    """Return the `scenario` of a gallery name or a Python file: a `Scenario`, or a function for one."""
    if not str(source).endswith(".py"):
        if source not in (names := gallery()):
            raise InputError(f'there is no scenario "{source}"{_did_you_mean(str(source), names)}')
        return importlib.import_module(f"{__package__}.gallery.{str(source).replace('-', '_')}").scenario
    file = Path(source).expanduser()
    if not file.is_file():
        raise InputError(f"there is no file {source}")
    found = getattr(load_script(file.resolve(), "scenario"), "scenario", None)
    if not isinstance(found, Scenario) and not callable(found):
        raise InputError(f"{source} must define `scenario`: a Scenario, or a function that returns one")
    return found


def usual_rounds(source: str | Path, otherwise: int) -> int:
    """Return how many rounds to run by default. A slow scenario of the gallery sets its own `ROUNDS`."""
    module = inspect.getmodule(find_scenario(source)) if source in gallery() else None
    return getattr(module, "ROUNDS", otherwise)


def load_scenario(source: str | Path, settings: Mapping[str, Any] | None = None) -> Scenario:
    """Build a scenario from a gallery name or a Python file, with `settings` as its keywords."""
    found, settings = find_scenario(source), settings or {}
    if isinstance(found, Scenario):
        if settings:
            raise InputError(
                f"{source} has no settings: make its `scenario` a function with keyword parameters"
            )
        return found
    _check_keywords(str(source), found, settings)
    scenario = found(**settings)
    if not isinstance(scenario, Scenario):
        raise InputError(f"the function `scenario` in {source} must return a Scenario")
    return scenario


def origin_of(source: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return where a scenario came from, for the manifest."""
    origin = {
        "kind": "gallery",
        "name": source,
        "settings": {key: repr(value) for key, value in settings.items()},
    }
    if source.endswith(".py"):
        file = Path(source).expanduser().resolve()
        origin |= {"kind": "file", "name": str(file), "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
    return origin


def parse_value(text: str) -> Any:
    """Read a typed setting: a number, true, false, none or a Python literal, or else the text itself."""
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        pass
    try:
        return float(text)
    except ValueError:
        return text


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """Read KEY=VALUE pairs."""
    settings = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f'the setting "{pair}" must have the form KEY=VALUE')
        key = key.strip().replace("-", "_")
        if key in settings:
            raise InputError(f'the setting "{key}" is given twice: give it once')
        settings[key] = parse_value(text.strip())
    return settings


def mechanisms() -> dict[str, type[Mechanism]]:
    """Return the built-in mechanisms by their kebab-case names."""
    classes = (
        each for each in vars(agents).values() if isinstance(each, type) and issubclass(each, Mechanism)
    )
    ours = (cls for cls in classes if cls.__module__.startswith(agents.__name__))
    return {re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=VCG)", "-", cls.__name__).lower(): cls for cls in ours}


def make_mechanism(name: str, **arguments: Any) -> Mechanism:
    """Make a built-in mechanism from its kebab-case name."""
    known = mechanisms()
    if name not in known:
        raise InputError(f'there is no mechanism "{name}"{_did_you_mean(name, known)}')
    _check_keywords(name, known[name], arguments)
    return known[name](**arguments)


def _check_keywords(name: str, function: Any, settings: Mapping[str, Any]) -> None:
    signature = inspect.signature(function)
    try:
        signature.bind(**settings)
    except TypeError as error:
        known = ", ".join(signature.parameters) or "none"
        unknown = [key for key in settings if key not in signature.parameters]
        problem = f'has no setting "{unknown[0]}"' if unknown else f"is {error}"
        raise InputError(f"{name} {problem}; its settings are {known}") from None


def _did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(name), known, n=1, cutoff=0.75)
    return f': try "{close[0]}"' if close else f": choose from {', '.join(sorted(known))}"
