import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("simulator", "markets", "agents", "scenarios")


def test_the_wheel_holds_every_source_file_and_nothing_else(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    source = {
        f"gavelsim/{file.relative_to(tmp_path).as_posix()}" for file in tmp_path.rglob("*") if file.is_file()
    }
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == source


def test_defining_agents_loads_no_heavy_library():
    heavy = "{'scipy', 'pandas', 'numba', 'pyarrow', 'duckdb', 'matplotlib', 'networkx'}"
    code = f"import sys, gavelsim.agents, gavelsim.markets; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
