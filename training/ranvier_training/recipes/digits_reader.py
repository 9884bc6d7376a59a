from ranvier_training.fit import Schedule
from ranvier_training.networks.line_reader import LineReaderOptions
from ranvier_training.trainers.read_digits import ReadDigits

RECIPE = ReadDigits(
    "Reads whole lines: five convolutions, an LSTM in both directions, and CTC",
    LineReaderOptions(),
    Schedule(epochs=15, batch_size=32, learning_rate=2e-3, weight_decay=0.05, patience=15),
    generated=20_000,
)
