"""`ranvier models`. It reads manifests only, and loads no model."""

import json
import sys
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ranvier.errors import SetupError
from ranvier.manifest import Manifest, read_record
from ranvier.runtime.layout import find_sources
from ranvier.settings import load_settings


def list_models(paths: list[Path] | None) -> None:
    entries = [
        {"name": name, "version": str(version), "bytes": sum(size for _, _, size, *_ in files), **_from_manifest(path)}
        for name, source in find_sources(load_settings(models=paths or None).models).items()
        for version, (path, files) in sorted(source.versions.items())
    ]
    if not sys.stdout.isatty():
        print(json.dumps(entries, indent=1))
        return
    table = Table("Model", "Version", "Task", "Size", "Score", box=None)
    for entry in entries:
        scores = [f"{score['value']:.4g} {score['metric']}, {score['data']}" for score in entry["scores"]]
        size, score = f"{entry['bytes'] / 1e6:.2f} MB", entry.get("error") or next(iter(scores), "")
        table.add_row(*map(Text, (entry["name"], entry["version"], entry["task"] or "tensors", size, score)))
    Console().print(table)


def _from_manifest(version: Path) -> dict[str, Any]:
    try:
        manifest = read_record(Manifest, version / "manifest.json") if version.is_dir() else None
    except SetupError as error:
        return {"task": None, "scores": [], "error": str(error)}
    return (manifest or Manifest(format=1)).model_dump(include={"task", "description", "scores"})
