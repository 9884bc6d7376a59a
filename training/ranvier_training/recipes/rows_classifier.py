from ranvier_training.fit import Schedule
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.trainers.classify_rows import ClassifyRows

RECIPE = ClassifyRows(
    "Labels a row of numbers: a feed-forward network",
    MLPOptions(hidden=(64, 32)),
    Schedule(epochs=30, batch_size=32),
)
