from ranvier_training.fit import Schedule
from ranvier_training.networks.cnn import CNNOptions
from ranvier_training.trainers.classify_digits import ClassifyDigits

RECIPE = ClassifyDigits(
    "Three convolution and pooling stages, then a dense layer; also knows what is no digit",
    CNNOptions(stages=((16,), (32,), (64, 64)), classes=11),
    Schedule(epochs=36, learning_rate=4e-3),
    distortion=0.8,
    generated=160_000,
)
