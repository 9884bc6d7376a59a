from ranvier_training.fit import Schedule
from ranvier_training.networks.rnn import RecurrentTaggerOptions
from ranvier_training.trainers.tag_words import TagWords

RECIPE = TagWords(
    "Part-of-speech tagger: two bidirectional LSTM layers",
    "parts-of-speech",
    RecurrentTaggerOptions(cell="lstm", hidden=128, depth=2, bidirectional=True, dropout=0.3),
    Schedule(epochs=20, batch_size=800, learning_rate=4e-3),
)
