from ranvier_training.fit import Schedule
from ranvier_training.networks.glove import GloVeOptions
from ranvier_training.trainers.word_vectors import LearnWordVectors

RECIPE = LearnWordVectors(
    "GloVe: 64 numbers for each of 30,000 words",
    GloVeOptions(width=64),
    Schedule(epochs=25, batch_size=65_536, learning_rate=2e-2, weight_decay=0.02, clip=0),
)
