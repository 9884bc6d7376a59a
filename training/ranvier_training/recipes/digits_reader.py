from ranvier_training.fit import Schedule
from ranvier_training.networks.line_reader import LineReaderOptions
from ranvier_training.trainers.read_digits import ReadDigits

RECIPE = ReadDigits(
    "Reads whole lines: five convolutions, an LSTM in both directions, and CTC",
    LineReaderOptions(),
    Schedule(epochs=16, batch_size=96, learning_rate=3e-3, weight_decay=0.05, patience=16),
    generated=60_000,
)
