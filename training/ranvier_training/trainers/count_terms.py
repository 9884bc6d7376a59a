"""Labels a text from the terms in it, with scikit-learn's vectoriser and logistic regression."""

from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import torch

from ranvier.inputs.features import pad
from ranvier.inputs.terms import TermCounts, ngrams
from ranvier.manifest import Manifest
from ranvier_training.fit import Run, predict
from ranvier_training.networks.bag_of_words import BagOfWords, BagOfWordsOptions
from ranvier_training.trainers.text_data import load_texts
from ranvier_training.trainers.trained import Probabilities, Trained, fit_temperature


@dataclass(frozen=True)
class CountTerms:
    description: str = field(repr=False)
    network: BagOfWordsOptions

    def for_run(self, run: Run) -> Self:
        return self

    def train(self, run: Run) -> Trained:
        from sklearn.feature_extraction.text import TfidfVectorizer  # takes a second, and one recipe needs it
        from sklearn.linear_model import LogisticRegression

        data, options = load_texts(run), self.network
        is_weighted = options.vector == "tf-idf"
        vectoriser = TfidfVectorizer(
            analyzer=partial(ngrams, longest=options.ngrams),
            max_features=options.terms,
            binary=options.vector == "one-hot",
            use_idf=is_weighted,
            norm="l2" if is_weighted else None,
        )
        vectors = vectoriser.fit_transform([example.words for example in data.train])
        labels = [int(example.targets) for example in data.train]
        fitted = LogisticRegression(C=options.freedom, max_iter=1000).fit(vectors, labels)

        terms = vectoriser.get_feature_names_out().tolist()
        weights, bias = fitted.coef_.T, fitted.intercept_
        if len(data.labels) == 2:  # scikit-learn then scores only the second label
            weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
        rarity = vectoriser.idf_ if is_weighted else np.ones(len(terms))
        network = BagOfWords(options, *(torch.tensor(each, dtype=torch.float32) for each in (rarity, weights, bias)))
        counted = list(map(TermCounts(terms), (example.words for example in data.held_out)))
        inputs = torch.from_numpy(pad(counted, max(map(len, counted))))
        targets = torch.cat([example.targets for example in data.held_out])
        return Trained(
            Probabilities(network, fit_temperature(predict(network, [inputs]), [targets])),
            input_name="features",
            output_names=("probabilities",),
            validation=[(inputs, targets)],
            is_sequence=True,
            files={"terms.txt": "\n".join(terms).encode()},
            manifest=Manifest(
                format=1,
                task="classify-text",
                description=self.description,
                labels=data.labels,
                preparation="term-counts",
                data=data.sources,
            ),
        )
