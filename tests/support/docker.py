"""Stands in for `docker` in the walk-through: runs the image's command here, or in BUILDAH_CONTAINER if that is set."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

verb, *arguments = sys.argv[1:]
if verb == "run":
    parser = argparse.ArgumentParser()
    for flag in ("--detach", "--rm"):
        parser.add_argument(flag, action="store_true")
    for option in ("--name", "--publish", "--volume", "--user", "--env"):
        parser.add_argument(option, required=True)
    parser.add_argument("image")
    parser.add_argument("command", nargs="+")
    given = parser.parse_args(arguments)
    (host, port, _), (outside, inside) = given.publish.split(":"), given.volume.split(":")
    settings = [given.env, f"RANVIER_HOST={host}", f"RANVIER_PORT={port}"]
    command = ["env", *settings, "ranvier", *(outside if word == inside else word for word in given.command)]
    if container := os.environ.get("BUILDAH_CONTAINER"):
        options = ["--volume", given.volume, "--user", given.user, *(f"--env={each}" for each in settings)]
        command = ["buildah", "run", *options, container, "--", "ranvier", *given.command]
    with open(f"{given.name}.log", "w") as log:
        Path(f"{given.name}.pid").write_text(str(subprocess.Popen(command, stdout=log, stderr=log).pid))
elif verb == "stop":
    record = Path(f"{arguments[0]}.pid")
    os.kill(int(record.read_text()), signal.SIGTERM)
    record.unlink()
