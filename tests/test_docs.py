"""The manual's commands run, and its generated and listed parts are current."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from loadtest.processes import ROOT, TOOLS
from ranvier.settings import Settings
from ranvier_training import model_table
from support.servers import Server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = [block for page in PAGES for block in re.findall(r"```(sh|python|js)\n(.*?)```", page.read_text(), re.DOTALL)]
RUNNERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"], "js": ["node", "-e"]}


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


@pytest.mark.parametrize(("language", "code"), [block for block in BLOCKS if not block[1].startswith("make ")])
def test_an_example_runs(server, language, code, need, tmp_path):
    need(shutil.which(RUNNERS[language][0]), RUNNERS[language][0])
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    code = code.replace("127.0.0.1:3000", f"127.0.0.1:{server.port}").replace("curl ", "curl --fail --silent ")
    environment = os.environ | {"PATH": f"{TOOLS}:{os.environ['PATH']}"}
    finished = subprocess.run([*RUNNERS[language], code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (finished.returncode, bool(finished.stdout)) == (0, True), finished.stderr


def test_the_table_of_models_matches_the_manifests():
    assert (ROOT / "docs/models.md").read_text() == model_table.page()


def test_every_setting_is_documented():
    operations = (ROOT / "docs/operations.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in operations] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if heading else [""]
            assert heading in [title.lower().replace(" ", "-") for title in titles], (page.name, heading)
