from ranvier_training.fit import Schedule
from ranvier_training.lessons.translate import Translate
from ranvier_training.networks.rnn_translator import RecurrentTranslatorOptions

RECIPE = Translate(
    "French to English: a bidirectional GRU encoder, and a GRU decoder with additive attention",
    RecurrentTranslatorOptions(width=256, depth=2, attention="additive", dropout=0.15),
    Schedule(epochs=24, batch_size=8000, learning_rate=4e-3),
)
