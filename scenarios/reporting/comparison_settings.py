"""The section of a comparison's report that lists its settings."""

from ..comparing import Comparison
from ..plots.canvas import shorten
from .page import Section
from .settings import group, scenario_groups

_MOST_SCENARIOS = 8


def parameters(comparison: Comparison) -> Section:
    """Return what was asked, the scenarios and the libraries' versions."""
    settings = comparison.settings
    asked = {
        name: value
        for name, value in settings.items()
        if name not in ("parameters", "scenarios", "versions", "notes", "spends")
    }
    section = Section("Parameters", settings=[group("Comparison", asked)])
    if settings["parameters"]:
        section.settings.append(group("Grid", settings["parameters"]))
        section.notes.append("Each scenario is shown at its first point of the grid.")
    scenarios = {
        name: scenario_groups(each) for name, each in list(settings["scenarios"].items())[:_MOST_SCENARIOS]
    }
    for parts in zip(*scenarios.values(), strict=True):
        if all(part == parts[0] for part in parts):
            section.settings.append(parts[0])
        else:
            named = zip(scenarios, parts, strict=True)
            section.settings += [(f"{title}: {shorten(name, 50)}", rows) for name, (title, rows) in named]
    if len(settings["scenarios"]) > len(scenarios):
        section.notes.append(f"Only the first {len(scenarios)} mechanisms’ scenarios are shown.")
    section.settings.append(
        group("Versions", {name: each for name, each in settings["versions"].items() if each})
    )
    return section
