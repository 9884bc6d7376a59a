"""Fits a translator's confidence: the chance that a translation is close to a person's."""

from collections.abc import Sequence

import torch
from tokenizers import Tokenizer

from ranvier.inputs.french.confidence import evidence, is_readable
from ranvier.inputs.french.names import Lexicon
from ranvier.inputs.french.placeholders import is_faithful
from ranvier.inputs.french.source import source_of
from ranvier.inputs.subwords import numbered, without_marks
from ranvier_training.datasets.parallel import Pair
from ranvier_training.evaluation.translation import is_close, references_of
from ranvier_training.fit import Run
from ranvier_training.networks.beam_search import search
from ranvier_training.networks.translator import Translator
from ranvier_training.trainers.word_data import group_by_length


def calibrate(
    network: Translator, tokenizer: Tokenizer, lexicon: Lexicon, held_out: Sequence[Pair], run: Run
) -> list[float]:
    """The weights of `evidence`, from the sentences that a server would answer."""
    from sklearn.linear_model import LogisticRegression  # takes a second

    sources = ((source_of(french, lexicon), english) for french, english in references_of(held_out).items())
    asked = [(source, english) for source, english in sources if len(source.passages) == 1]
    ids = [numbered(tokenizer, source.passages[0].french) for source, _ in asked]
    rows, verdicts = [], []
    for group in group_by_length(map(len, ids), 500, step=1):
        found, _, likelihoods = search(network, torch.tensor([ids[index] for index in group], device=run.device), 4)
        for index, written, likelihood in zip(
            group, map(without_marks, found.tolist()), likelihoods.tolist(), strict=True
        ):
            source, references = asked[index]
            french, english = source.passages[0].french, tokenizer.decode(written).strip()
            if is_readable(french) and is_faithful(french, english):
                rows.append(evidence(french, likelihood, len(written) + 1))
                verdicts.append(is_close(source.in_english([english]), references))
    weights: list[float] = LogisticRegression(C=100, fit_intercept=False).fit(rows, verdicts).coef_[0].round(4).tolist()
    return weights
