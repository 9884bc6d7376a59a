"""Evaluations of word vectors. A question with a word outside the vocabulary is left out, and counted."""

from collections.abc import Iterator

import numpy as np

from ranvier_training.datasets import word_tests
from ranvier_training.evaluation.measures import Ask, Evaluation


def vector_evaluations(ask: Ask) -> Iterator[Evaluation]:
    from scipy.stats import spearmanr  # comes with the "train" extra, which the other evaluations do without

    rated = {name: word_tests.ratings(name) for name in word_tests.RATINGS}
    analogies = word_tests.analogies()
    words = sorted({word for pairs in rated.values() for pair in pairs for word in pair[:2]}.union(*analogies))
    vectors = {w: r["vector"] for w, r in zip(words, ask("embed-words", words), strict=True) if r["vector"] is not None}
    for name, pairs in rated.items():
        known = [(np.dot(vectors[a], vectors[b]), rating) for a, b, rating in pairs if a in vectors and b in vectors]
        correlation = float(spearmanr(*zip(*known, strict=True)).statistic)
        yield Evaluation(name, {"rank correlation": correlation, "share in vocabulary": len(known) / len(pairs)})

    askable = [question for question in analogies if all(word in vectors for word in question)]
    results = ask("similar-words", [{"positive": [b, c], "negative": [a]} for a, b, c, _ in askable])
    right = [result["words"][0]["word"] == question[3] for result, question in zip(results, askable, strict=True)]
    yield Evaluation(
        "Analogies", {"accuracy": float(np.mean(right)), "share in vocabulary": len(askable) / len(analogies)}
    )
