"""The translators' evaluation."""

from collections.abc import Sequence

from ranvier_training.datasets import parallel
from ranvier_training.evaluation.measures import Ask, Evaluation


def bleu(translations: Sequence[str], references: Sequence[str]) -> float:
    """sacreBLEU with its default settings and one reference a sentence, as a share."""
    import sacrebleu  # in the "train" extra, which the other evaluations do without

    return float(sacrebleu.corpus_bleu(translations, [references]).score) / 100


def translator_evaluation(ask: Ask, split: parallel.Split) -> Evaluation:
    french, english = zip(*parallel.tatoeba()[split], strict=True)
    return Evaluation(
        f"Tatoeba {split}", {"BLEU": bleu([result["text"] for result in ask("translate", french)], english)}
    )
