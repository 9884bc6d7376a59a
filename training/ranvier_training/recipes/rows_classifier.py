from ranvier_training.fit import Schedule
from ranvier_training.lessons.classify_rows import ClassifyRows
from ranvier_training.networks.mlp import MLPOptions

RECIPE = ClassifyRows(
    "Labels a row of numbers: a feed-forward network",
    MLPOptions(hidden=(64, 32)),
    Schedule(epochs=30, batch_size=32),
)
