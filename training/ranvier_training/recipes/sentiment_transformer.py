from ranvier_training.fit import Schedule
from ranvier_training.lessons.classify_text import ClassifyText
from ranvier_training.lessons.critic import Critic
from ranvier_training.lessons.tagger import Noise
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.networks.transformer import TransformerOptions

RECIPE = ClassifyText(
    "Sentiment: a three-layer Transformer encoder, distilled from DistilBERT",
    TransformerOptions(embedding=96, width=96, heads=4, depth=3, feed_forward=256, embedding_dropout=0.1),
    Schedule(epochs=6, batch_size=3000, learning_rate=3e-3),
    Noise(forget_rate=0.02, swap_rate=0),
    Critic(PretrainedOptions("distilbert/distilbert-base-uncased-finetuned-sst-2-english"), "Apache-2.0", rounds=24),
)
