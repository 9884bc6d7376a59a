import shutil

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

from loadtest.processes import free_port
from support import graphs
from support.outside import IS_ALL_REQUIRED
from support.pages import PHONE, enter_key
from support.servers import LAUNCHERS, Server, assert_no_fault

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that both processes finish together."""
    items.sort(
        key=lambda item: (
            item.path.stem not in ("test_scores", "test_deployment", "test_bentoml", "test_training", "test_versions")
        )
    )


@pytest.fixture(scope="session", params=LAUNCHERS)
def launcher(request):
    return request.param


@pytest.fixture(scope="session")
def bundled(launcher):
    with Server(launcher) as server:
        yield server
        assert_no_fault(server)


@pytest.fixture(scope="session")
def zoo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    for name, model in graphs.ZOO.items():
        graphs.save(model, folder, name)
    graphs.save(b"not a model", folder, "broken")
    return folder


@pytest.fixture(scope="session")
def zoo(launcher, zoo_folder):
    with Server(launcher, models=zoo_folder, grpc_port=free_port(), admin_key="admin-secret") as server:
        yield server
        assert_no_fault(server)


@pytest.fixture
def need():
    """Skips a test that lacks a tool or data, except in CI, where everything is meant to be there."""

    def check(is_present, what):
        if not is_present:
            (pytest.fail if IS_ALL_REQUIRED else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture
def visit(need):
    """Opens a page on a phone's screen. It must fit there, ask nothing of any other address, and raise no error."""
    need(program := shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(viewport=PHONE, has_touch=True)
        page.on("pageerror", faults.append)

        def open_page(server, path="/", key=None):
            own = (server.url, "data:", "blob:")
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
            page.goto(server.url + path)
            if key:
                enter_key(page, key)
            return page

        expect.set_options(timeout=20_000)
        yield open_page
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert faults == []
