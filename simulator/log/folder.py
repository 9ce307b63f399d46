"""A run's folder: its manifest, the files that the manifest lists, and what is wrong with them."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..model.errors import InputError
from ..model.facts import Trade
from .disk import checksum_of, flaw_of

FORMAT = 2
"""The version of the run folder's format."""

MANIFEST, SPARE_MANIFEST = "manifest.json", "manifest.spare.json"


class DamageError(InputError):
    """A file of a stored run is not as it was written."""

    def __init__(self, message: str, folder: Path | None = None) -> None:
        advice = f". To rebuild it: gavelsim resume {folder}" if folder else ""
        super().__init__(message + advice)


def part_name(number: int) -> str:
    """Return the name of one of a table's files."""
    return f"{number:06d}.parquet"


def sealed(manifest: dict[str, Any]) -> bytes:
    """Return a manifest as it is stored, with a checksum of its other entries."""
    return json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1).encode()


def _checksum(manifest: dict[str, Any]) -> str:
    return checksum_of(json.dumps(manifest).encode())


def read_manifest(folder: Path, name: str = MANIFEST) -> dict[str, Any]:
    """Return the manifest of a run in a format that this version knows."""
    try:
        manifest = json.loads((folder / name).read_bytes())
        version = int(manifest["format"])
    except (FileNotFoundError, NotADirectoryError):
        raise _unreadable(folder, name, "is missing", f"{folder} holds no run: it has no {name}") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        otherwise = f"{folder / name} is damaged, or is not a gavelsim manifest: {type(error).__name__}"
        raise _unreadable(folder, name, "cannot be read", otherwise) from None
    if version > FORMAT:
        raise InputError(
            f"{folder} holds a run in format {version}, and gavelsim reads up to format {FORMAT}: upgrade it"
        )
    checksum = manifest.pop("checksum", None)
    if (version > 1 or checksum) and checksum != _checksum(manifest):
        flaw = "does not match its checksum"
        raise _unreadable(folder, name, flaw, f"{folder / name} {flaw}")
    if not all(table.isidentifier() for table in manifest.get("parts", ["?"])):
        raise InputError(f"{folder / name} is not a gavelsim manifest: its tables are missing or misnamed")
    if version == 1:
        parts = {
            table: dict.fromkeys(map(part_name, range(*each))) for table, each in manifest["parts"].items()
        }
        trade = asdict(Trade.of(manifest["kind"]))
        manifest |= {"sellers": ["seller"], "talks": False, "trade": trade, "stopped": None, "parts": parts}
    manifest.setdefault(
        "format_tables", [name for name in ("exchanges", "steps") if name in manifest["parts"]]
    )
    if any(
        Path(file).name != file
        for each in (manifest.get("files", ()), *manifest["parts"].values())
        for file in each
    ):
        raise InputError(f"{folder / name} is not a gavelsim manifest: it lists a file outside the run")
    return dict(manifest)


def _unreadable(folder: Path, name: str, flaw: str, otherwise: str) -> InputError:
    if name == MANIFEST and (folder / SPARE_MANIFEST).is_file():
        return DamageError(f"the run in {folder} is damaged: {name} {flaw}", folder)
    return InputError(otherwise)


def parts_of(manifest: dict[str, Any], tables: Iterable[str]) -> dict[str, str | None]:
    """Return the checksum of each file of some tables, by its path in the folder."""
    return {f"{table}/{name}": each for table in tables for name, each in manifest["parts"][table].items()}


def flaws(folder: Path, checksums: dict[str, str | None], quick: bool = False) -> dict[str, str]:
    """Return what is wrong with each of some files that is not as it was written."""
    return {name: flaw for name, each in checksums.items() if (flaw := flaw_of(folder / name, each, quick))}


def damage_report(folder: Path, found: dict[str, str]) -> str:
    """Name the first few damaged files."""
    named = [f"{name} {flaw}" for name, flaw in found.items()]
    more = [f"and {len(named) - 3:,} more files"] * (len(named) > 3)
    return f"the run in {folder} is damaged: {'; '.join(named[:3] + more)}"
