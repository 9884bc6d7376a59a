from ranvier_training.fit import Schedule
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.trainers.classify_rows import ClassifyRows

RECIPE = ClassifyRows(
    "Labels a row of a table: a feed-forward network",
    MLPOptions(hidden=(128,), dropout=0.3),
    Schedule(epochs=20, batch_size=32, weight_decay=0.3),
)
