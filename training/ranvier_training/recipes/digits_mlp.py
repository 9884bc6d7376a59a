from ranvier_training.fit import Schedule
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.trainers.classify_digits import ClassifyDigits

RECIPE = ClassifyDigits(
    "Feed-forward network with two hidden layers",
    MLPOptions(hidden=(256, 128)),
    Schedule(epochs=30),
    distortion=0.7,
)
