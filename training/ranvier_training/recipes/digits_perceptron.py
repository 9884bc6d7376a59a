from ranvier_training.fit import Schedule
from ranvier_training.networks.perceptron import PerceptronOptions
from ranvier_training.trainers.classify_digits import ClassifyDigits

RECIPE = ClassifyDigits(
    "One layer, trained by the perceptron rule, with averaged weights",
    PerceptronOptions(),
    Schedule(epochs=10, learning_rate=1.0),
    # One template per class cannot also cover bent digits or a second style of writing.
    distortion=0,
    with_scans=False,
)
