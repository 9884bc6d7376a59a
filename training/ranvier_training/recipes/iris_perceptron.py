from ranvier_training.fit import Schedule
from ranvier_training.networks.perceptron import PerceptronOptions
from ranvier_training.trainers.classify_rows import ClassifyRows

RECIPE = ClassifyRows(
    "Names an iris's species from four measurements: an averaged, multiclass perceptron",
    PerceptronOptions(),
    Schedule(epochs=3, learning_rate=1.0),
)
