"""Trains gensim's skip-gram on the words from standard input, and saves its vectors, of length 1."""

import json
import os
import sys

import numpy as np
from gensim.models import Word2Vec

settings, words = json.loads(sys.argv[1]), sys.stdin.read().split()
model = Word2Vec(
    [words[start : start + 1000] for start in range(0, len(words), 1000)],
    sg=1,
    vector_size=settings["width"],
    window=settings["window"],
    negative=settings["negatives"],
    sample=settings["subsampling"],
    epochs=settings["epochs"],
    min_count=1,
    workers=len(os.sched_getaffinity(0)),
)
np.savez(sys.argv[2], model.wv.index_to_key, model.wv.get_normed_vectors())
