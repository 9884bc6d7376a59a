from ranvier_training.fit import Schedule
from ranvier_training.networks.conv_autoencoder import ConvAutoencoderOptions
from ranvier_training.trainers.reconstruct_digits import ReconstructDigits

RECIPE = ReconstructDigits(
    "Convolutional denoising autoencoder with a code of 48 numbers",
    ConvAutoencoderOptions(channels=16, code=48),
    Schedule(epochs=30, batch_size=256, learning_rate=4e-3, weight_decay=0.01),
    noise=0.45,
)
