from ranvier_training.fit import Schedule
from ranvier_training.networks.lenet5 import LeNet5Options
from ranvier_training.trainers.classify_digits import ClassifyDigits

RECIPE = ClassifyDigits(
    "LeNet-5, with tanh and average pooling",
    LeNet5Options(activation="tanh", pooling="average"),
    Schedule(epochs=50, batch_size=256, learning_rate=6e-3, patience=50),
    distortion=0.7,
)
