import json
import os
import shutil
import subprocess
import sys

import httpx
import kubernetes_validate
import onnx
import pytest
import yaml

from loadtest.processes import ROOT, TOOLS, Process, free_port
from loadtest.rolling_restart import NGINX, rolling_restart
from ranvier.settings import Settings, bundled_models
from support import graphs
from support.commands import run
from support.outside import CLIENTS, IS_ALL_REQUIRED
from support.pictures import digit, saved
from support.servers import Server, tensor, until

DEPLOY = ROOT / "deploy"


def assert_serves(server):
    server.wait_until_ready()
    assert httpx.post(f"{server.url}/v1/digits/classify", content=saved(digit(7))).json()["results"][0]["digit"] == 7
    assert "Read a digit" in httpx.get(f"{server.url}/static/tasks.js").text


def test_kubernetes_objects_fit_their_schemas_and_name_real_settings():
    deployment, *others = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    for each in (deployment, *others):
        kubernetes_validate.validate(each, "1.33", strict=True)
    names = {entry["name"] for entry in deployment["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert names <= {f"RANVIER_{name.upper()}" for name in Settings.model_fields}


def test_the_kserve_runtime_fits_the_schema_in_kserve_s_sdk(need):
    need((CLIENTS / "python").exists(), "`make clients`")
    classes = "V1alpha1ServingRuntime, V1alpha1ServingRuntimeSpec, V1alpha1SupportedModelFormat"
    fields_of_each = f"[[*each.attribute_map.values()] for each in ({classes})]"
    code = f"import json; from kserve.models import {classes}; print(json.dumps({fields_of_each}))"
    runtime = yaml.safe_load((DEPLOY / "kserve-runtime.yaml").read_text())
    parts = runtime, runtime["spec"], *runtime["spec"]["supportedModelFormats"]
    for part, fields in zip(parts, json.loads(run(CLIENTS / "python", "-c", code)), strict=True):
        assert set(part) <= set(fields)
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "a"},
        "spec": {"containers": runtime["spec"]["containers"]},
    }
    kubernetes_validate.validate(pod, "1.33", strict=True)


def test_compose_has_the_service_by_default_and_the_rest_by_profile(need):
    has_plugin = (
        shutil.which("docker") and subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
    )
    need(has_plugin or shutil.which("docker-compose"), "Docker Compose")

    def services(*options):
        compose = ["docker", "compose"] if has_plugin else ["docker-compose"]
        return set(run(*compose, *options, "config", "--services", cwd=ROOT).split())

    assert services() == {"ranvier"}
    assert services("--profile", "*") == {"ranvier", "ranvier-gpu", "locust", "prometheus", "grafana"}


def test_every_query_of_the_dashboard_has_data_in_a_real_prometheus(need, tmp_path):
    need(shutil.which("prometheus"), "Prometheus")
    for version in (1, 2):
        graphs.save(graphs.scale(version), tmp_path / "models", "m", version)
    (tmp_path / "models/m/routing.json").write_text('{"shadow": "2"}')
    panels = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]
    port = free_port()
    command = ["prometheus", "--config.file=config.yml", f"--web.listen-address=127.0.0.1:{port}"]
    with Server(models=f"{tmp_path / 'models'},{bundled_models() / 'digits-cnn'}") as server:
        config = (DEPLOY / "monitoring/prometheus.yml").read_text()
        (tmp_path / "config.yml").write_text(
            config.replace("ranvier:3000", f"127.0.0.1:{server.port}").replace("5s", "500ms")
        )

        shutil.copy(DEPLOY / "monitoring/alerts.yml", tmp_path)

        def has_data(query):
            server.infer("m", tensor([1, 2, 3] * 64, [64, 3]))
            server.infer("m", tensor([1, 2, 3]))
            server.infer("m", tensor([1]))
            server.post("/v1/digits/classify", content=saved(digit(7)))
            found = httpx.get(f"{prometheus.url}/api/v1/query", params={"query": query}, verify=False).json()
            return any(series["value"][1] != "NaN" for series in found["data"]["result"])

        with Process([*command, "--storage.tsdb.path=data"], port, cwd=tmp_path) as prometheus:
            prometheus.wait_until_ready("/-/ready")
            for panel in panels:
                assert until(
                    lambda panel=panel: has_data(panel["targets"][0]["expr"].replace("$__rate_interval", "1m"))
                )


def test_the_alert_rules_fire_when_they_should(need):
    need(shutil.which("promtool"), "promtool")
    assert "SUCCESS" in run("promtool", "test", "rules", ROOT / "tests/support/alerts_test.yml")


def test_three_replicas_behind_nginx_survive_a_rolling_restart(need):
    need(NGINX, "nginx")
    no_failures, summary = rolling_restart(users=8)
    assert no_failures, summary


@pytest.mark.parametrize(("options", "code"), [([], 0), (["--max-p95-ms", "-1"], 1)])
def test_locust_reports_and_fails_on_a_missed_objective(tmp_path, options, code):
    with Server() as server:
        command = [
            TOOLS / "locust",
            "-f",
            ROOT / "loadtest/locustfile.py",
            "--headless",
            "-H",
            server.url,
            "--shape",
            "steps",
        ]
        command += ["--seconds", "3", "--peak-users", "10", "--max-p95-ms", "60000", "--html", tmp_path / "report.html"]
        assert subprocess.run([*command, *options], capture_output=True, timeout=120).returncode == code
    assert "/v1/text/tag" in (tmp_path / "report.html").read_text()


def kserve_container(storage, port):
    (container,) = yaml.safe_load((DEPLOY / "kserve-runtime.yaml").read_text())["spec"]["containers"]
    swaps = {"/mnt/models": storage, "8080": port, "9000": free_port()}
    arguments = [swaps.get(word, word.replace("{{.Name}}", "churn")) for word in container["args"]]
    environment = {entry["name"]: entry["value"] for entry in container["env"]} | {"RANVIER_DRAIN_SECONDS": 0}
    probe = container["readinessProbe"]["httpGet"]["path"]
    return Process([TOOLS / "ranvier", *arguments, "--workers", 1], port, environment), probe


@pytest.mark.parametrize("file", ["model.onnx", "net.onnx", "3/model.onnx", "churn/1/model.onnx", "other/1/model.onnx"])
def test_the_kserve_runtime_serves_each_layout_under_the_service_s_name(tmp_path, file):
    (path := tmp_path / "models" / file).parent.mkdir(parents=True)
    onnx.save(graphs.scale(2), path)
    server, probe = kserve_container(tmp_path / "models", free_port())
    with server.wait_until_ready(probe):
        reply = httpx.post(f"{server.url}/v2/models/churn/infer", json={"inputs": [tensor([1, 2, 3])]})
        assert (reply.json()["model_name"], reply.json()["outputs"][0]["data"]) == ("churn", [2, 4, 6])


def test_the_kserve_runtime_is_ready_only_while_all_its_models_are(tmp_path):
    graphs.save(graphs.scale(2), tmp_path, "first")
    server, probe = kserve_container(tmp_path, free_port())
    with server.wait_until_ready(probe):
        graphs.save(b"not a model", tmp_path, "second")
        until(lambda: httpx.get(server.url + probe).json() == {"error": "model 'second' is not ready"})
        graphs.save(graphs.scale(3), tmp_path, "second", 2)
        until(lambda: httpx.get(server.url + probe).status_code == 200)
        assert [httpx.get(f"{server.url}/v2/models/{name}/ready").status_code for name in ("churn", "second")] == [
            200
        ] * 2


def test_it_serves_and_predicts_in_macos_s_way(tmp_path):
    (tmp_path / "main.py").write_text(
        "import ranvier.system as system\n"
        "system.START_METHOD, system._C_LIBRARY = 'spawn', None\n"
        "system.IS_LINUX = system.SPREADS_CONNECTIONS = False\n"
        "from ranvier.cli import main\n"
        "if __name__ == '__main__': main()"
    )
    command, port = [sys.executable, tmp_path / "main.py"], free_port()
    with Process([*command, "serve", bundled_models() / "digits-cnn", "--workers", 2, "--port", port], port) as server:
        assert_serves(server)
        server.process.terminate()
        assert server.process.wait(30) == 0
    assert run(*command, "predict", "pos-rnn", "-", "--lines", input="Dogs bark\n" * 1000).count('"NOUN"') >= 1000


@pytest.mark.parametrize("platform", ["x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin"])
def test_every_pinned_package_has_a_wheel(need, platform):
    need(IS_ALL_REQUIRED, "REQUIRE_EVERYTHING, as it asks the package index")
    command = [TOOLS / "uv", "pip", "compile", "pyproject.toml", "--extra", "cpu", "--constraint", "constraints.txt"]
    target = ["--python-platform", platform, "--only-binary", ":all:"]
    assert "onnxruntime==" in run(*command, *target, cwd=ROOT, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"})


def test_the_wheel_serves_outside_the_checkout_and_says_what_it_lacks(need, tmp_path):
    need(IS_ALL_REQUIRED, "REQUIRE_EVERYTHING, as it downloads packages")
    run(TOOLS / "uv", "build", "--wheel", "--out-dir", tmp_path, cwd=ROOT)
    run(TOOLS / "uv", "venv", "--python", TOOLS / "python", tmp_path / "env")
    (wheel,), program, port = tmp_path.glob("*.whl"), tmp_path / "env/bin/ranvier", free_port()
    install = [TOOLS / "uv", "pip", "install", "--python", tmp_path / "env", "--constraint", ROOT / "constraints.txt"]
    run(*install, wheel)
    for command, extra in ((["serve"], '"cpu"'), (["train", "digits-mlp"], '"train"')):
        assert (
            extra
            in subprocess.run([program, *command], capture_output=True, text=True, cwd=tmp_path, timeout=120).stderr
        )
    run(*install, f"{wheel}[cpu]")
    assert json.loads(run(program, "predict", "digits-cnn", ROOT / "docs/seven.png", cwd=tmp_path))["digit"] == 7
    with Process([program, "serve", "--port", port, "--workers", 1], port, cwd=tmp_path) as server:
        assert_serves(server)


def test_it_installs_from_a_git_url(need, tmp_path):
    need(IS_ALL_REQUIRED, "REQUIRE_EVERYTHING, as it downloads packages")
    repository, program, port = tmp_path / "source", tmp_path / "env/bin/ranvier", free_port()
    git = [
        "git",
        "--git-dir",
        repository / ".git",
        "--work-tree",
        ROOT,
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.org",
    ]
    run("git", "init", repository)
    run(*git, "add", ".", cwd=ROOT)  # the files as they are now, committed or not
    run(*git, "commit", "--message", "The files under test", cwd=ROOT)
    run(TOOLS / "uv", "venv", "--python", TOOLS / "python", tmp_path / "env")
    run(
        TOOLS / "uv",
        "pip",
        "install",
        "--python",
        tmp_path / "env",
        "--constraint",
        ROOT / "constraints.txt",
        f"ranvier[cpu] @ git+{repository.as_uri()}",
    )
    assert json.loads(run(program, "predict", "digits-cnn", ROOT / "docs/seven.png", cwd=tmp_path))["digit"] == 7
    with Process([program, "serve", "--port", port, "--workers", 1], port, cwd=tmp_path) as server:
        assert_serves(server)
