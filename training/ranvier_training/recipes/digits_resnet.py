from ranvier_training.fit import Schedule
from ranvier_training.lessons.classify_digits import ClassifyDigits
from ranvier_training.networks.resnet import ResNetOptions

RECIPE = ClassifyDigits(
    "Residual network of 14 layers",
    ResNetOptions(widths=(32, 64, 128), blocks=2),
    Schedule(epochs=45, batch_size=256, learning_rate=5e-3, weight_decay=0.1, patience=45),
    distortion=0.9,
)
