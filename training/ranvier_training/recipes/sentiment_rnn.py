from dataclasses import replace

from ranvier_training.fit import Schedule
from ranvier_training.networks.rnn import RecurrentTaggerOptions
from ranvier_training.recipes import sentiment_transformer

RECIPE = replace(
    sentiment_transformer.RECIPE,
    description="Sentiment: a bidirectional LSTM, distilled from DistilBERT",
    network=RecurrentTaggerOptions(cell="lstm", embedding=48, hidden=96, bidirectional=True, dropout=0.1),
    schedule=Schedule(epochs=3, batch_size=3000, learning_rate=6e-3),
)
