"""French sentences with their English translations."""

import re
import unicodedata
import zlib
from collections import defaultdict
from functools import cache
from typing import Literal, NamedTuple

from ranvier.manifest import DataSource
from ranvier_training.datasets.download import DataFile

type Split = Literal["train", "validation", "test"]

TATOEBA = DataSource(
    name="Tatoeba French-English, 2019-04-07",
    licence="CC BY 2.0",
    credit="The contributors of tatoeba.org; selected by www.manythings.org/anki",
)
_TATOEBA_FILE = DataFile(
    "tatoeba-fra-eng/fra.txt.gz",
    "https://raw.githubusercontent.com/modelexlab/data/adddaf33ac35572bcfeb421efec29435e7ea9332/fra-eng.zip",
    "0bb85dbaa1c896844649094d7eaf2e34bee34e84fe362b26ce7e8f2e12aae104",
    member="fra-eng/fra.txt",
    copied_by="the GitHub user modelexlab",
)
_HELD_OUT: dict[int, Split] = {0: "test", 1: "test", 2: "validation"}  # by a family's number, out of 80
_MULTI30K = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
_MULTI30K_CHECKSUMS = {  # French, English
    "train": (
        "622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c",
        "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    ),
    "val": (
        "ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9",
        "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    ),
    "test_2016_flickr": (
        "6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90",
        "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    ),
    "test_2017_flickr": (
        "3ba671ceb2299f3304ffafefea7a833d08632fbaf0ba18546f8a2ec2391af496",
        "76a444ee25172e72695cddb13ae4a3bda59430617be88e0bb46b60504f054074",
    ),
}


class Pair(NamedTuple):
    french: str
    english: str


@cache
def tatoeba() -> dict[Split, list[Pair]]:
    """A sentence often has several translations. All that are linked in this way are one family, in one split."""
    with _TATOEBA_FILE.open_text() as lines:
        pairs = [Pair(*line.rstrip("\n").split("\t")[1::-1]) for line in lines]
    elders: dict[str, str] = {}

    def family(sentence: str) -> str:
        key = bare(sentence)
        while key in elders:
            key = elders[key]
        return key

    for pair in pairs:
        elder, younger = sorted(map(family, pair))
        if elder != younger:
            elders[younger] = elder
    splits = defaultdict(list)
    for pair in pairs:
        splits[_HELD_OUT.get(zlib.crc32(family(pair.english).encode()) % 80, "train")].append(pair)
    return splits


def bare(sentence: str) -> str:
    """Sentences are the same if they differ only in case, accents, spacing or punctuation."""
    return re.sub(r"\W", "", unicodedata.normalize("NFKD", sentence.casefold()))


def multi30k(split: Split) -> list[Pair]:
    """Captions by Desmond Elliott and colleagues. For research only: no bundled model may learn from them."""
    pairs = []
    for part in {"train": ["train"], "validation": ["val"], "test": ["test_2016_flickr", "test_2017_flickr"]}[split]:
        sides = []
        for language, checksum in zip(("fr", "en"), _MULTI30K_CHECKSUMS[part], strict=True):
            name = f"{part}.{language}.gz"
            with DataFile(f"multi30k/{name}", f"{_MULTI30K}/{name}", checksum).open_text() as lines:
                sides.append([line.strip() for line in lines])
        pairs += [Pair(*both) for both in zip(*sides, strict=True)]
    return pairs
