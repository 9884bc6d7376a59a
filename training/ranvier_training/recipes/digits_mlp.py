from ranvier_training.fit import Schedule
from ranvier_training.lessons.classify_digits import ClassifyDigits
from ranvier_training.networks.mlp import MLPOptions

RECIPE = ClassifyDigits(
    "Feed-forward network with two hidden layers",
    MLPOptions(hidden=(256, 128)),
    Schedule(epochs=30),
    distortion=0.7,
)
