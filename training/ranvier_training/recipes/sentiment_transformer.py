from ranvier_training.fit import Schedule
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.networks.transformer import TransformerOptions
from ranvier_training.synthetic.continuations import Writer
from ranvier_training.trainers.classify_text import ClassifyText
from ranvier_training.trainers.critic import Critic
from ranvier_training.trainers.tagger import Noise

RECIPE = ClassifyText(
    "Sentiment: a three-layer Transformer encoder, distilled from DistilBERT",
    TransformerOptions(embedding=48, width=64, depth=3, feed_forward=192, embedding_dropout=0.1, positions="none"),
    Schedule(epochs=4, batch_size=3000, learning_rate=5e-3),
    Noise(forget_rate=0.02, swap_rate=0),
    Critic(
        PretrainedOptions("distilbert/distilbert-base-uncased-finetuned-sst-2-english"),
        "Apache-2.0",
        Writer(PretrainedOptions("openai-community/gpt2"), "MIT", texts=3500),
        rounds=24,
    ),
)
