import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


RELEASES = {"0.1.0": "d0cdd35"}
PAGES = ["README.md", *sorted(page.relative_to(ROOT).as_posix() for page in (ROOT / "docs").rglob("*.md"))]


def examples(text):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8")
    return done.stdout if done.returncode == 0 else ""


def run(script, folder):
    (folder / "example.py").write_text(script, encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


TODAY = {page: script for page in PAGES if (script := examples((ROOT / page).read_text(encoding="utf-8")))}


@pytest.mark.parametrize("page", TODAY)
def test_a_pages_examples_run_as_one_script(page, tmp_path):
    run(TODAY[page], tmp_path)


@pytest.mark.parametrize("release", RELEASES)
def test_the_examples_of_a_released_manual_still_run(release, tmp_path):
    commit = RELEASES[release]
    if not shutil.which("git") or not (
        pages := git("ls-tree", "-r", "--name-only", commit, "README.md", "docs")
    ):
        pytest.skip(f"the history of release {release} is not in this checkout")
    for number, page in enumerate(page for page in pages.splitlines() if page.endswith(".md")):
        script = examples(git("show", f"{commit}:{page}"))
        # Today's page has its own test.
        if not TODAY.get(page, "").startswith(script):
            (tmp_path / str(number)).mkdir()
            run(script, tmp_path / str(number))
