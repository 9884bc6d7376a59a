from ranvier_training.fit import Schedule
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.trainers.regress_rows import RegressRows

RECIPE = RegressRows(
    "Estimates a number from a row of a table: a feed-forward network",
    MLPOptions(hidden=(64, 32)),
    Schedule(epochs=30, batch_size=32),
)
