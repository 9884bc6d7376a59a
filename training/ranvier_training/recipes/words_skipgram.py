from ranvier_training.fit import Schedule
from ranvier_training.networks.word2vec import Word2VecOptions
from ranvier_training.trainers.word_vectors import LearnWordVectors

RECIPE = LearnWordVectors(
    "Skip-gram with negative sampling: 128 numbers for each of 30,000 words",
    Word2VecOptions("skip-gram", width=128),
    Schedule(epochs=15, batch_size=16_384, learning_rate=1e-2, weight_decay=0.02, clip=0),
)
