"""Prints docs/models.md from the bundled models' manifests: `make docs`."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from ranvier.manifest import Manifest, read_record
from ranvier.settings import bundled_models


def page() -> str:
    models = [(file.parent, read_record(Manifest, file)) for file in sorted(bundled_models().glob("*/*/manifest.json"))]
    template = Path(__file__).with_name("model_table.md").read_text(encoding="utf-8")
    loaded = [(folder, manifest) for folder, manifest in models if manifest]
    return template.format(**{part.__name__[1:]: "\n".join(part(loaded)) for part in (_models, _scores, _data)})


def _models(models: list[tuple[Path, Manifest]]) -> Iterator[str]:
    for folder, manifest in models:
        megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        precision = f"{manifest.precision}: {manifest.precision_reason}"
        yield f"| `{folder.parent.name}` | {manifest.description} | {megabytes:.2f} | {precision} |"


def _scores(models: list[tuple[Path, Manifest]]) -> Iterator[str]:
    for folder, manifest in models:
        for data, scores in groupby(manifest.scores, key=lambda score: score.data):
            yield f"| `{folder.parent.name}` | {data} | {'; '.join(map(str, scores))} |"


def _data(models: list[tuple[Path, Manifest]]) -> Iterator[str]:
    for source in dict.fromkeys(source for _, manifest in models for source in manifest.data):
        users = ", ".join(f"`{folder.parent.name}`" for folder, manifest in models if source in manifest.data)
        yield f"| {source.name} | {source.licence} | {source.credit} | {users} |"


if __name__ == "__main__":
    print(page(), end="")
