from ranvier_training.fit import Schedule
from ranvier_training.networks.vit import ViTOptions
from ranvier_training.trainers.classify_digits import ClassifyDigits

RECIPE = ClassifyDigits(
    "Vision Transformer: four layers over 16 patches of 7x7 pixels",
    ViTOptions(patch=7, width=64, heads=4, depth=4, feed_forward=192),
    Schedule(epochs=26, batch_size=128, learning_rate=2e-3, weight_decay=0.1, patience=26),
    distortion=0.8,
)
