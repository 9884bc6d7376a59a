"""The user's own labelled data: images in folders, tagged sentences, or a table of texts or of numbers."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ranvier.errors import RanvierError, SetupError
from ranvier.inputs.decoding import as_text
from ranvier.inputs.folders import IMAGE_SUFFIXES, Entry, FileOptions, files_in
from ranvier.inputs.images import ImageFile
from ranvier.inputs.tables.cells import label_key
from ranvier.manifest import DataSource
from ranvier.settings import load_settings
from ranvier_training.datasets.columns import Sentence, read_sentences

HELD_OUT_SHARE = 0.15
LARGEST_TEXT_FILE = 1 << 30
RARE_SHARE = 0.25  # of the commonest label's examples
_TAGGED_SUFFIXES = (".conllu", ".conll", ".iob2", ".iob", ".bio", ".tsv", ".txt")


class Labelled(NamedTuple):
    input: Any  # as `ranvier.load(...).predict` takes it
    label: str
    place: str = ""  # the file, or the file and line


class DataOptions(NamedTuple):
    """What the user says about their data."""

    label: str | None = None
    ignore: tuple[str, ...] = ()
    files: FileOptions = FileOptions()


def source_of(path: Path) -> DataSource:
    return DataSource(name=path.resolve().name, licence="not stated", credit="supplied with --data")


def read_images(path: Path, *, need_labels: bool = True) -> list[Labelled]:
    """An image's label is the name of the folder that it is in."""
    settings, images = load_settings(), []
    for entry in files_in(path, IMAGE_SUFFIXES, settings.max_body_bytes):
        try:
            image = ImageFile(entry.read())
            image.decode(settings.max_image_pixels)
        except RanvierError as error:
            raise SetupError(f"{entry.name}: {error}") from None
        if need_labels and not entry.inner.parent.name:
            raise SetupError(f"{entry.name} is in no label's folder; expected {path}/LABEL/{entry.inner.name}")
        images.append(Labelled(image.content, entry.inner.parent.name.strip(), entry.name))
    if not images:
        raise SetupError(f"{path} holds no images")
    return in_one_spelling(images)


def read_tagged(path: Path, encoding: str | None = None) -> list[Sentence]:
    entries = files_in(path, _TAGGED_SUFFIXES, LARGEST_TEXT_FILE)
    sentences = [s for entry in entries for s in read_sentences(_lines(_text_of(entry, encoding)), entry.name)]
    if not sentences:
        raise SetupError(f"{path} holds no file ending in {', '.join(_TAGGED_SUFFIXES)}")
    spelling = _commonest_spellings([tag for sentence in sentences for tag in sentence.tags])
    if all(tag == "o" or tag[:2] in ("b-", "i-") for tag in spelling):
        spelling = {key: tag[0].upper() + tag[1:] for key, tag in spelling.items()}
    return [Sentence(s.words, [spelling[label_key(tag)] for tag in s.tags], s.text) for s in sentences]


def in_one_spelling(items: list[Labelled]) -> list[Labelled]:
    spelling = _commonest_spellings([item.label for item in items])
    return [item._replace(label=spelling[label_key(item.label)]) for item in items]


def labels_of(items: Sequence[Labelled]) -> list[str]:
    labels = sorted({item.label for item in items})
    if len(labels) < 2:
        raise SetupError(f"every example has the label '{labels[0]}'; training needs at least two labels")
    return labels


def split[Item: (Labelled, Sentence)](items: Sequence[Item], *, by_label: bool = True) -> tuple[list[Item], list[Item]]:
    """Training and held-out examples: the same share of each label, and the same choice every time."""
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        groups[item.label if by_label and isinstance(item, Labelled) else ""].append(item)
    train, held_out = [], []
    for _, group in sorted(groups.items()):
        random.Random(0).shuffle(group)
        count = max(round(HELD_OUT_SHARE * len(group)), len(group) > 1)
        held_out += group[:count]
        train += group[count:]
    if not held_out:
        raise SetupError("there are too few examples to hold any out; each label needs at least two")
    return train, held_out


def balanced(items: list[Labelled]) -> list[Labelled]:
    """Where a label is rare, examples are repeated until the labels weigh about the same, or it would be ignored."""
    counts = Counter(item.label for item in items)
    if min(counts.values()) >= RARE_SHARE * max(counts.values()):
        return items
    wanted = min(max(counts.values()), 2 * len(items) / len(counts))  # so that they are at most tripled in all
    return [item for item in items for _ in range(max(1, round(wanted / counts[item.label])))]


def _commonest_spellings(labels: list[str]) -> dict[str, str]:
    return {label_key(label): label for label, _ in reversed(Counter(labels).most_common())}


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _text_of(entry: Entry, encoding: str | None) -> str:
    try:
        return as_text(entry.read(), encoding)
    except RanvierError as error:
        raise SetupError(f"{entry.name}: {error}") from None
