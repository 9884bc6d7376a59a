from ranvier_training.fit import Schedule
from ranvier_training.lessons.generate_digits import GenerateDigits
from ranvier_training.networks.gan import GANOptions

RECIPE = GenerateDigits(
    "The generator of a conditional, convolutional GAN",
    GANOptions(noise=32, channels=32),
    Schedule(epochs=36, batch_size=128, learning_rate=4e-4),
)
