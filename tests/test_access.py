import pickle
import shutil
import socket
import ssl

import httpx
import psutil
import pytest
import tritonclient.grpc
import trustme
from tritonclient.utils import InferenceServerException

from loadtest.processes import Process, as_environment, free_port, ranvier_command
from ranvier.settings import bundled_models
from ranvier.tasks import TASKS
from support.pictures import digit, saved
from support.servers import ADMIN, Server, assert_refused, tensor, until

ONES = {"inputs": [tensor([1, 1, 1])]}
INFER = "/v2/models/double/infer"


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def guarded(launcher, zoo_folder, tmp_path_factory):
    key_file = tmp_path_factory.mktemp("keys") / "keys"
    key_file.write_text("# staff\nfile-secret\n")
    with Server(
        launcher,
        models=f"{zoo_folder / 'double'},{bundled_models() / 'pos-rnn'}",
        grpc_port=free_port(),
        api_keys="first-secret, second-secret",
        api_keys_file=key_file,
        admin_key="admin-secret",
        cors_origins="https://app.example",
        access_log=True,
    ) as server:
        server.key_file = key_file
        yield server


def test_every_route_but_health_and_the_pages_needs_a_key(guarded):
    documented = guarded.get("/openapi.json", headers=bearer("first-secret")).json()["paths"]
    routes = [
        (method, path.format(name="double", version=1)) for path, methods in documented.items() for method in methods
    ]
    routes += [("post", path) for path in ("/v1/embeddings", *(task.path for task in TASKS))]
    routes += [("post", "/classify"), ("post", "/tag"), ("get", "/schema.json"), ("get", "/"), ("get", "/docs")]
    open_paths = {path for method, path in routes if guarded.client.request(method, path).status_code != 401}
    assert open_paths == {"/livez", "/readyz", "/v2/health/live", "/v2/health/ready", "/", "/docs"}


@pytest.mark.parametrize(
    ("authorization", "status"),
    [
        *((f"Bearer {key}", 200) for key in ("first-secret", "second-secret", "file-secret")),
        ("bearer first-secret", 200),
        *((f"Bearer {key}", 401) for key in ("first-secre", "first-secretx", "admin-secret", "#", "staff")),
        *((header, 401) for header in ("Bearer", "first-secret", "Basic first-secret")),
    ],
)
def test_only_a_whole_key_opens(guarded, authorization, status):
    assert guarded.post(INFER, json=ONES, headers={"Authorization": authorization}).status_code == status


def test_the_admin_key_is_apart_and_without_one_there_are_no_admin_routes(guarded, bundled):
    routing = "/v2/repository/models/pos-rnn/routing"
    assert_refused(guarded.get(routing, headers=bearer("first-secret")), 401, "admin key")
    assert guarded.get(routing, headers=ADMIN).status_code == 200
    assert_refused(bundled.get(routing, headers=ADMIN), 404)


def test_keys_rotate_from_their_file_on_rest_and_grpc(guarded):
    with tritonclient.grpc.InferenceServerClient(guarded.grpc) as client:
        assert client.is_server_live()
        assert client.is_model_ready("double", headers=bearer("file-secret"))
        guarded.key_file.write_text("\ufeffnew-secret\r\n")
        until(lambda: guarded.post(INFER, json=ONES, headers=bearer("new-secret")).status_code == 200)
        assert guarded.post(INFER, json=ONES, headers=bearer("file-secret")).status_code == 401
        with pytest.raises(InferenceServerException, match="UNAUTHENTICATED"):
            client.is_model_ready("double", headers=bearer("file-secret"))
    guarded.key_file.write_text("file-secret")
    until(lambda: guarded.post(INFER, json=ONES, headers=bearer("file-secret")).status_code == 200)


def test_cors_is_closed_unless_the_origin_is_listed(guarded, bundled):
    def allowed(server, origin, method="OPTIONS"):
        return server.client.request(method, "/v1/text/tag", headers={"Origin": origin}).headers.get(
            "access-control-allow-origin"
        )

    assert (
        allowed(guarded, "https://app.example")
        == allowed(guarded, "https://app.example", "POST")
        == "https://app.example"
    )
    assert allowed(guarded, "https://app.example.net") is allowed(bundled, "https://app.example") is None


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://evil.example", "Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://127.0.0.1:8", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://models.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://models.example", "Host": "models.example"}, 200),
        ({"Origin": "http://models.example", "X-Forwarded-Host": "models.example"}, 200),
    ],
)
def test_a_keyless_server_runs_nothing_for_another_site_s_page(bundled, headers, status):
    for path in ("/v1/text/tag", "/tag"):
        assert bundled.post(path, content='{"texts": ["Hi"]}', headers=headers).status_code == status


def test_unless_that_site_is_listed(zoo_folder):
    with Server(models=zoo_folder / "double", cors_origins="https://app.example") as server:
        headers = {"Origin": "https://app.example", "Sec-Fetch-Site": "cross-site"}
        assert server.post(INFER, json=ONES, headers=headers).status_code == 200


def test_logs_hold_no_keys_or_payloads(guarded):
    headers = bearer("first-secret") | {"X-Request-ID": "findable"}
    guarded.post("/v1/text/tag?model=confidential", json={"texts": ["confidential"]}, headers=headers)
    guarded.post("/tag", json={"texts": [{"confidential": 1}]}, headers=headers)
    guarded.post("/tag", json={"texts": ["a"], "model": "confidential"}, headers=headers)
    guarded.post("/confidential", headers=bearer("wrong-secret"))
    guarded.post("/v1/text/tag", json={"texts": ["confidential"]}, headers=headers | {"X-Request-ID": "last"})
    until(lambda: " last" in guarded.log)
    assert "findable" in guarded.log
    assert "secret" not in guarded.log
    assert "confidential" not in guarded.log


def test_a_pickle_is_never_read(bundled, tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    headers = {"Content-Type": "application/vnd.bentoml+pickle"}
    assert_refused(bundled.post("/classify", content=pickle.dumps({"images": [Toucher()]}), headers=headers), 400)
    assert not (tmp_path / "touched").exists()


def test_listens_on_loopback_by_default(zoo_folder):
    with Server(models=zoo_folder / "double", grpc_port=free_port()) as server:
        sockets = [
            each
            for worker in server.workers()
            for each in worker.net_connections()
            if each.status == psutil.CONN_LISTEN
        ]
        assert [each.laddr.ip.removeprefix("::ffff:") for each in sockets] == ["127.0.0.1"] * 2


def test_tls(zoo_folder, tmp_path):
    authority = trustme.CA()
    pair = authority.issue_cert("127.0.0.1")
    pair.private_key_pem.write_to_path(tmp_path / "key")
    pair.cert_chain_pems[0].write_to_path(tmp_path / "certificate")
    authority.cert_pem.write_to_path(tmp_path / "authority")
    tls = {"tls_key": tmp_path / "key", "tls_certificate": tmp_path / "certificate"}
    with Server(models=zoo_folder / "double", grpc_port=free_port(), wait=False, **tls) as server:
        until(lambda: "ready at https" in server.log)
        for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
            context = ssl.create_default_context(cafile=tmp_path / "authority")
            context.minimum_version = context.maximum_version = version
            assert httpx.post(f"https://127.0.0.1:{server.port}{INFER}", json=ONES, verify=context).status_code == 200
        with tritonclient.grpc.InferenceServerClient(
            server.grpc, ssl=True, root_certificates=tmp_path / "authority"
        ) as client:
            assert client.is_model_ready("double")
        with pytest.raises(httpx.TransportError):
            server.get("/livez")


def test_the_server_opens_no_outbound_connection(launcher, need, tmp_path):
    """From start to exit, as the kernel sees it, and even when a request names a URL."""
    need(shutil.which("strace"), "strace")
    port, trace = free_port(), tmp_path / "trace"
    command = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,bind,sendto,sendmmsg",
        "-o",
        trace,
        *ranvier_command(launcher, port),
    ]
    with (
        Process(command, port, as_environment({"workers": 1, "drain_seconds": 0})) as server,
        socket.create_server(("127.0.0.1", 0)) as bait,
    ):
        server.wait_until_ready()
        assert httpx.post(f"{server.url}/v1/digits/classify", content=saved(digit(1))).status_code == 200
        for path in ("/v1/digits/classify", "/classify"):
            url = f"http://127.0.0.1:{bait.getsockname()[1]}/7.png"
            assert httpx.post(server.url + path, json={"images": [url]}).status_code == 400
        server.children()[0].terminate()
        server.process.wait(60)
    addressed = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
    assert any("bind(" in line for line in addressed)
    assert [line for line in addressed if "bind(" not in line] == []
