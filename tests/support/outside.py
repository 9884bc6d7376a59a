"""What some tests need from outside. `make test` passes without any of it; CI requires it all."""

import os

from loadtest.processes import ROOT

CLIENTS = ROOT / ".venv-clients" / "bin"  # from `make clients`
IS_ALL_REQUIRED = bool(os.environ.get("REQUIRE_EVERYTHING"))
