"""MNIST, in the IDX format."""

import gzip
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ranvier.manifest import DataSource
from ranvier_training.datasets.download import DataFile

SOURCE = DataSource(
    name="MNIST", licence="CC BY-SA 3.0", credit="Yann LeCun, Corinna Cortes and Christopher J.C. Burges"
)
_CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}


@cache
def read(split: Literal["train", "t10k"]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Images (count, 28, 28) and their labels."""
    return _read_idx(f"{split}-images-idx3-ubyte.gz"), _read_idx(f"{split}-labels-idx1-ubyte.gz")


def training_split(random: np.random.Generator) -> dict[str, NDArray[np.int64]]:
    """Which of the 60,000 training images to learn from, and which 5,000 to hold out."""
    order = random.permutation(60_000)
    return {"train": order[5_000:], "validation": order[:5_000]}


def split(name: Literal["train", "validation", "test"]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    if name == "test":
        return read("t10k")
    chosen = training_split(np.random.default_rng(0))[name]
    images, labels = read("train")
    return images[chosen], labels[chosen]


def _read_idx(name: str) -> NDArray[np.uint8]:
    url = f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}"
    file = DataFile(f"mnist/{name}", url, _CHECKSUMS[name], copied_by="PyTorch")
    content = gzip.decompress(file.locate().read_bytes())
    rank = content[3]
    shape = np.frombuffer(content, ">u4", count=rank, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * rank).reshape(shape.tolist())
