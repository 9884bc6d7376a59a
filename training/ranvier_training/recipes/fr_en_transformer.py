from ranvier_training.fit import Schedule
from ranvier_training.networks.transformer_translator import TransformerTranslatorOptions
from ranvier_training.trainers.translate import Translate

RECIPE = Translate(
    "French to English: a Transformer of three encoder and two decoder layers",
    TransformerTranslatorOptions(width=192, heads=4, depth=3, decoder_depth=2, feed_forward=640, dropout=0.0),
    Schedule(epochs=6, batch_size=2500, learning_rate=2.5e-3, weight_decay=0.15),
)
