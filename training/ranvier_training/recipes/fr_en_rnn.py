from ranvier_training.fit import Schedule
from ranvier_training.networks.rnn_translator import RecurrentTranslatorOptions
from ranvier_training.trainers.translate import Translate

RECIPE = Translate(
    "French to English: a bidirectional GRU encoder, and a GRU decoder with additive attention",
    RecurrentTranslatorOptions(width=256, depth=1, attention="additive", dropout=0.0),
    Schedule(epochs=3, batch_size=2000, learning_rate=4e-3, weight_decay=0.1),
)
