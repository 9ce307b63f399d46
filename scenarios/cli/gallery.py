"""gavelsim list"""

from typing import Annotated

import typer


def list_gallery(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME|FILE.py]", help="Show this one's settings.")
    ] = None,
) -> None:
    """List the gallery's scenarios, or the settings of one."""
    import inspect

    from ..catalog import find_scenario, gallery

    if name is None:
        scenarios = gallery()
        width = max(map(len, scenarios))
        for each, description in scenarios.items():
            print(f"{each:<{width}}  {description}")
        return
    found = find_scenario(name)
    if not callable(found):
        print("It has no settings.")
        return
    print(f"{inspect.getdoc(found) or name}\n\nSettings, with their defaults:")
    for setting in inspect.signature(found).parameters.values():
        print(f"  --set {setting.name}={'…' if setting.default is setting.empty else setting.default}")
