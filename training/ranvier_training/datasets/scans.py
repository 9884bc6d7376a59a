"""Pen scans by six Swiss writers. Their continental 1s, 7s and 9s are missing from MNIST."""

import hashlib
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from ranvier.manifest import DataSource
from ranvier_training.datasets.download import DataFile

SOURCE = DataSource(
    name="Swiss handwritten digits",
    licence="CC0 1.0",
    credit="The contributors of github.com/kensanata/numbers, collected for BSI's Anagnostes project",
)
# Split by writer, so that a score says how well an unseen hand is read.
WRITERS = {"train": (1, 2, 6), "validation": (8,), "test": (13, 18)}
# A writer's folder is `writer-01` in a data folder and `numbers/0001` in the publisher's archive.
_MEMBER = re.compile(r"(?:^writer-|/numbers/00)(01|02|06|08|13|18)[^/]*/(\d)/[^/]+\.png$")


class Scan(NamedTuple):
    writer: int
    digit: int
    png: bytes


def _scans_in(archive: Path) -> list[Scan]:
    with zipfile.ZipFile(archive) as members:
        matches = filter(None, map(_MEMBER.search, members.namelist()))
        return sorted(Scan(int(match[1]), int(match[2]), members.read(match.string)) for match in matches)


def _content_checksum(archive: Path) -> str:
    """Of the images alone: the publisher's archive is packed on demand, so its own bytes may change."""
    return hashlib.sha256(b"".join(scan.png for scan in _scans_in(archive))).hexdigest()


_FILE = DataFile(
    "swiss-digits/scans.zip",
    "https://github.com/BSI-Business-Systems-Integration-AG/anagnostes/archive/"
    "fd24d4bf18dd042708ff928c30151f65678ddc34.zip",
    "0bb782fcf5b74a1a553fbd9a6d4fce13c71223f66aa990dfcfbda1ffa6775884",
    _content_checksum,
)


def read(split: str) -> list[Scan]:
    return [scan for scan in _scans_in(_FILE.locate()) if scan.writer in WRITERS[split]]
