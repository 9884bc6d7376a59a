from ranvier_training.fit import Schedule
from ranvier_training.networks.gan import GANOptions
from ranvier_training.trainers.generate_digits import GenerateDigits

RECIPE = GenerateDigits(
    "The generator of a conditional, convolutional GAN",
    GANOptions(noise=32, channels=24),
    Schedule(epochs=10, batch_size=64, learning_rate=6e-4),
)
