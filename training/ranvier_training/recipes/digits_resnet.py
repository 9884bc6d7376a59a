from ranvier_training.fit import Schedule
from ranvier_training.networks.resnet import ResNetOptions
from ranvier_training.trainers.classify_digits import ClassifyDigits

RECIPE = ClassifyDigits(
    "Residual network of 14 layers",
    ResNetOptions(widths=(16, 40, 96), blocks=2),
    Schedule(epochs=18, batch_size=128, learning_rate=4e-3, weight_decay=0.1, patience=18),
    distortion=0.8,
)
