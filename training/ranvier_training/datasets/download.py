"""Finds a data file under RANVIER_DATA_DIR, or downloads it once and checks it."""

import gzip
import hashlib
import os
import shutil
import sys
import urllib.request
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TextIO

from platformdirs import user_cache_path

from ranvier.errors import SetupError


def file_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class DataFile:
    path: str  # below the data folder
    url: str
    sha256: str
    checksum: Callable[[Path], str] = file_checksum
    parts: tuple[str, ...] = ("",)  # endings of the URL, where the file comes in parts
    member: str | None = None  # the file that is wanted, where the download is a zip
    copied_by: str | None = None  # where the URL is a third party's copy, and not the publisher's

    def open_text(self) -> TextIO:
        path = self.locate()
        return gzip.open(path, "rt", encoding="utf-8") if path.suffix == ".gz" else path.open(encoding="utf-8")

    def locate(self) -> Path:
        if folder := os.environ.get("RANVIER_DATA_DIR"):
            local = Path(folder, self.path)
            if not local.is_file():
                raise SetupError(f"RANVIER_DATA_DIR is set, but {local} does not exist")
            return local
        cached = user_cache_path("ranvier") / Path(self.path).parent / (self.member or self.url).rpartition("/")[2]
        if not cached.exists():
            self._download(cached)
        return cached

    def _download(self, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        origin = f"a third party's copy, kept by {self.copied_by}" if self.copied_by else "from its publisher"
        print(f"Downloading {self.url} ({origin})", file=sys.stderr)
        partial = target.with_name(f"{target.name}.{os.getpid()}.part")
        try:
            with partial.open("wb") as file:
                for part in self.parts:
                    with urllib.request.urlopen(self.url + part, timeout=60) as reply:
                        shutil.copyfileobj(reply, file)
            if self.member:
                with zipfile.ZipFile(BytesIO(partial.read_bytes())) as archive:
                    partial.write_bytes(archive.read(self.member))
            if (actual := self.checksum(partial)) != self.sha256:
                raise SetupError(f"{self.url} has checksum {actual}; expected {self.sha256}")
            partial.replace(target)
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            raise SetupError(
                f"cannot download {self.url} ({error}); set RANVIER_DATA_DIR to a folder that holds {self.path}"
            ) from error
        finally:
            partial.unlink(missing_ok=True)
