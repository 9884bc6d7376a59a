from ranvier_training.fit import Schedule
from ranvier_training.networks.rnn import RowReaderOptions
from ranvier_training.trainers.classify_digits import ClassifyDigits

RECIPE = ClassifyDigits(
    "Recurrent network that reads the image row by row",
    RowReaderOptions(cell="lstm", hidden=128, depth=1, bidirectional=False),
    Schedule(epochs=16, learning_rate=6e-3),
    distortion=0.7,
)
