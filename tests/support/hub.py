import os
from pathlib import Path


def hub_file(repository, name):
    """None unless downloads are asked for, since `make test` must pass offline."""
    if not os.environ.get("REQUIRE_EVERYTHING"):
        return None
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))
