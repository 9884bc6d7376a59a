from ranvier_training.fit import Schedule
from ranvier_training.networks.transformer import TransformerOptions
from ranvier_training.trainers.classify_text import ClassifyText
from ranvier_training.trainers.tagger import Noise

RECIPE = ClassifyText(
    "Labels a text: a one-layer Transformer encoder",
    TransformerOptions(embedding=64, width=64, heads=4, depth=1, feed_forward=128, dropout=0.1, embedding_dropout=0.4),
    Schedule(epochs=8, batch_size=600, learning_rate=2e-3),
    Noise(forget_rate=0.2, swap_rate=0.1),
)
