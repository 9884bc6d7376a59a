"""Fisher's 150 irises."""

import random
from collections import defaultdict

from ranvier.manifest import DataSource
from ranvier_training.datasets.download import DataFile
from ranvier_training.datasets.features import Feature
from ranvier_training.datasets.labelled import Labelled

SOURCE = DataSource(name="Iris", licence="CC BY 4.0", credit="R. A. Fisher; measured by Edgar Anderson")
SPECIES = ["setosa", "versicolor", "virginica"]
FEATURES = list(map(Feature, ["sepal length", "sepal width", "petal length", "petal width"]))  # in centimetres
TESTED = 10  # of each species' 50

_FILE = DataFile(
    "iris/iris.csv",
    "https://raw.githubusercontent.com/scikit-learn/scikit-learn/1.9.1/sklearn/datasets/data/iris.csv",
    "f13ffa8fdd56fd8e6c8d16d4081a3fbd3114bcd0aae4256c43205169cd9d1449",
    copied_by="scikit-learn",
)


def read(seed: int) -> tuple[list[Labelled], list[Labelled]]:
    """Flowers to learn from and flowers to test on. There is no official split, so the seed chooses one."""
    by_species = defaultdict(list)
    with _FILE.open_text() as lines:
        for *measures, species in (line.split(",") for line in list(lines)[1:]):
            by_species[int(species)].append(Labelled(list(map(float, measures)), SPECIES[int(species)]))
    chance, train, test = random.Random(seed), [], []
    for flowers in by_species.values():
        chance.shuffle(flowers)
        test += flowers[:TESTED]
        train += flowers[TESTED:]
    return train, test
