from ranvier_training.fit import Schedule
from ranvier_training.lessons.reconstruct_digits import ReconstructDigits
from ranvier_training.networks.autoencoder import AutoencoderOptions

RECIPE = ReconstructDigits(
    "Dense autoencoder with a code of 32 numbers",
    AutoencoderOptions(hidden=(384, 192), code=32),
    Schedule(epochs=25, learning_rate=2e-3, weight_decay=0.01),
)
