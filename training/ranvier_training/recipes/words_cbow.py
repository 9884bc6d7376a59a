from ranvier_training.fit import Schedule
from ranvier_training.networks.word2vec import Word2VecOptions
from ranvier_training.trainers.word_vectors import LearnWordVectors

RECIPE = LearnWordVectors(
    "Continuous bag of words: 64 numbers for each of 30,000 words",
    Word2VecOptions("cbow", width=64),
    Schedule(epochs=15, batch_size=16_384, learning_rate=2e-2, weight_decay=0.01, clip=0),
)
