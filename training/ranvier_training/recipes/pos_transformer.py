from ranvier_training.fit import Schedule
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.networks.transformer import TransformerOptions
from ranvier_training.trainers.distil import Teacher
from ranvier_training.trainers.tag_words import TagWords
from ranvier_training.trainers.tagger import Noise

RECIPE = TagWords(
    "Part-of-speech tagger: a four-layer Transformer encoder, distilled from MiniLM",
    "parts-of-speech",
    TransformerOptions(embedding=96, width=128, heads=8, depth=4),
    Schedule(epochs=24, batch_size=1600, learning_rate=3e-3),
    Noise(forget_rate=0.06, swap_rate=0.015),
    Teacher(
        PretrainedOptions("sentence-transformers/all-MiniLM-L12-v2"),
        licence="Apache-2.0",
        schedule=Schedule(epochs=4, batch_size=500, learning_rate=2e-4, weight_decay=0.01),
        words_to_tag=3_000_000,
    ),
)
