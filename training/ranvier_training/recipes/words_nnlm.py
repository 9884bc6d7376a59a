from ranvier_training.fit import Schedule
from ranvier_training.networks.nnlm import NNLMOptions
from ranvier_training.trainers.word_vectors import LearnWordVectors

RECIPE = LearnWordVectors(
    "The vectors of a neural language model: 64 numbers for each of 30,000 words",
    NNLMOptions(width=64),
    Schedule(epochs=6, batch_size=16_384, learning_rate=1e-2, weight_decay=0.02, clip=0),
)
