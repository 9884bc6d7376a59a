"""Three replicas behind nginx are restarted one after another, under Locust."""

import shutil
import signal
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from loadtest.processes import ROOT, TOOLS, Process, as_environment, free_port, ranvier_command

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


def rolling_restart(users: int = 20) -> tuple[bool, str]:
    """Whether no request failed, and Locust's summary."""
    ports, front = [free_port() for _ in range(3)], free_port()

    def start(port: int) -> Process:
        return stack.enter_context(Process(ranvier_command("ranvier", port), port, as_environment({"workers": 1})))

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        folder.chmod(0o755)  # nginx's workers drop root
        site = (ROOT / "deploy/nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{front}")
        for number, port in enumerate(ports, start=1):
            site = site.replace(f"127.0.0.1:300{number}", f"127.0.0.1:{port}")
        paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(
            f"daemon off; pid pid; events {{}} http {{ access_log off; {paths} {site} }}"
        )

        replicas = [replica.wait_until_ready() for replica in list(map(start, ports))]
        proxy = stack.enter_context(Process([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], front))
        proxy.wait_until_ready()
        options = [
            "--headless",
            "--only-summary",
            "--seconds",
            "600",
            "--peak-users",
            str(users),
            "--max-p95-ms",
            "60000",
        ]
        command = [str(TOOLS / "locust"), "-f", str(ROOT / "loadtest/locustfile.py"), "-H", proxy.url, *options]
        # Only an interrupt makes Locust sum up early, and a shell's background jobs are born deaf to one.
        listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, preexec_fn=listen
        ) as locust:
            try:
                time.sleep(4)
                for replica in replicas:
                    replica.stop()
                    start(replica.port).wait_until_ready()
                    time.sleep(1.5)  # past nginx's fail_timeout, so that it is taking requests again
            finally:
                locust.send_signal(signal.SIGINT)
            printed = locust.communicate()[0]
    return locust.returncode == 0, next((line for line in printed.splitlines() if "objectives" in line), printed)
