"""The manual's commands run, and its generated and listed parts are current."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from loadtest.processes import ROOT, TOOLS, free_port
from ranvier.settings import Settings
from ranvier_training import model_table
from support.servers import Server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALK_THROUGH = ROOT / "docs/walk-through.md"
BLOCK = re.compile(r"```(sh|python|js)\n(.*?)```", re.DOTALL)
BLOCKS = [block for page in PAGES if page != WALK_THROUGH for block in BLOCK.findall(page.read_text())]
ENVIRONMENT = os.environ | {"PATH": f"{TOOLS}:{os.environ['PATH']}"}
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
    finished = subprocess.run([*RUNNERS[language], code], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert (finished.returncode, bool(finished.stdout)) == (0, True), finished.stderr


def test_the_walk_through_runs_from_a_csv_to_a_promoted_canary(tmp_path):
    (tmp_path / "loadtest").symlink_to(ROOT / "loadtest")
    docker = f'docker() {{ python "{ROOT}/tests/support/docker.py" "$@"; }}\n'
    clean_up = "trap 'test ! -e churn.pid || docker stop churn' EXIT\n"
    code = "".join(code for _, code in BLOCK.findall(WALK_THROUGH.read_text()))
    code = code.replace("127.0.0.1:3000", f"127.0.0.1:{free_port()}").replace("--max-p95-ms 100", "--max-p95-ms 60000")
    command = ["sh", "-ec", docker + clean_up + code.replace("curl ", "curl --fail --silent ")]
    finished = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr[-3000:]
    assert re.findall(r'"version":"(\d)","results":\[\{"label":"(\w+)"', finished.stdout) == [("1", "yes"), ("2", "no")]
    assert re.search(r'^ranvier_comparisons_total.*"agreed".* [1-9]', finished.stdout, re.MULTILINE)
    assert (tmp_path / "scored.xlsx").exists()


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
