"""The translators' exam."""

from collections.abc import Sequence

from ranvier_training.datasets import parallel
from ranvier_training.evaluation.exam import Ask, Exam


def bleu(translations: Sequence[str], references: Sequence[str]) -> float:
    """sacreBLEU with its default settings and one reference a sentence, as a share."""
    import sacrebleu  # in the "train" extra, which the other exams do without

    return float(sacrebleu.corpus_bleu(translations, [references]).score) / 100


def translator_exam(ask: Ask, split: parallel.Split) -> Exam:
    french, english = zip(*parallel.tatoeba()[split], strict=True)
    return Exam(f"Tatoeba {split}", {"BLEU": bleu([result["text"] for result in ask("translate", french)], english)})
