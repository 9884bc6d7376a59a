"""The page at /docs, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from support import graphs
from support.pages import assert_every_example_runs, enter_key, operation, pasted_calls
from support.servers import ADMIN, Server

MODEL = "/v2/repository/models/{name}"


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


def test_every_example_runs_on_the_bundled_models(visit, server):
    page = visit(server, "/docs")
    titles = assert_every_example_runs(page)
    assert ("POST /v1/text/translate" in titles, "POST /v1/text/rerank" in titles) == (True, False)
    drawn = page.locator(".operation", has_text="POST /v1/digits/generate")
    expect(page.locator(".operation", has_text="GET /openapi.json")).to_contain_text("The first 20,000 of ")
    drawn.get_by_label("Body").fill("{}")
    expect(drawn.locator(".reply")).to_have_count(0)


def test_fields_are_those_that_apply_with_their_defaults(visit, server):
    page = visit(server, "/docs")
    cells = "table:first-of-type td:is(:nth-child(1), :nth-child(3))"
    expected = ["texts", "required", "model", "optional", "version", "optional"]
    expect(operation(page, "POST /v1/text/translate").locator(cells)).to_have_text(
        [*expected, "attention", "default false", "beam", "default 4"]
    )
    expect(classify := operation(page, "POST /v1/text/classify")).to_contain_text("required: texts or tokens")
    expect(classify).not_to_contain_text("truncate")


def test_an_own_model_s_examples_run_and_no_reply_outlives_the_server(visit, tmp_path):
    with Server(models=graphs.save(graphs.ZOO["pair"], tmp_path, "my pair", 3).parent) as server:
        page = visit(server, "/docs")
        assert not [title for title in assert_every_example_runs(page) if title.startswith("POST /v1")]
        infer = page.locator(".operation", has_text="POST /v2/models/{name}/infer")
        assert pasted_calls(infer, tmp_path)["model_version"] == "3"
    infer.get_by_role("button").click()
    expect(infer.get_by_role("alert")).to_have_text("The server cannot be reached.")
    expect(infer.locator(".reply")).to_have_count(0)


def test_admin_examples_take_their_own_key_and_ask_first(visit, tmp_path):
    for version in (1, 2):
        graphs.save(graphs.scale(version), tmp_path, "scale", version)
    with Server(models=tmp_path, api_keys="secret", admin_key="admin-secret") as server:
        routing = f"{MODEL}/routing".format(name="scale")
        split = server.put(routing, json={"traffic": {"1": 90, "2": 10}}, headers=ADMIN).json()
        page = visit(server, "/docs", key="secret")
        (show := operation(page, f"GET {MODEL}/routing")).get_by_role("button").click()
        expect(show.get_by_role("alert")).to_contain_text("enter it in “Admin key”")
        enter_key(page, "admin-secret", "Admin key")
        page.once("dialog", lambda question: question.dismiss())
        operation(page, f"POST {MODEL}/unload").get_by_role("button").click()
        page.once("dialog", lambda question: question.accept())
        (change := operation(page, f"PUT {MODEL}/routing")).get_by_role("button").click()
        expect(change.locator(".reply")).to_contain_text("200")
        assert server.get(routing, headers=ADMIN).json() == split
        assert pasted_calls(change, tmp_path, RANVIER_ADMIN_KEY="admin-secret") == split


def test_the_columns_are_those_of_the_version_that_serves(tmp_path):
    for version, columns in ((1, ["a", "b", "c"]), (2, ["d", "e", "f"])):
        manifest = json.dumps({"format": 1, "task": "regress-rows", "columns": columns})
        graphs.save(graphs.scale(2), tmp_path, "scale", version, manifest=manifest)
    with Server(models=tmp_path) as server:
        assert list(server.get("/openapi.json").json()["components"]["schemas"]["Row.scale"]["properties"]) == columns
