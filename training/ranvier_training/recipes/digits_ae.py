from ranvier_training.fit import Schedule
from ranvier_training.networks.autoencoder import AutoencoderOptions
from ranvier_training.trainers.reconstruct_digits import ReconstructDigits

RECIPE = ReconstructDigits(
    "Dense autoencoder with a code of 32 numbers",
    AutoencoderOptions(hidden=(384, 192), code=32),
    Schedule(epochs=25, learning_rate=2e-3, weight_decay=0.01),
)
