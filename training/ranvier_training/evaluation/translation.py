"""The translators' evaluation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ranvier_training.datasets import parallel
from ranvier_training.evaluation import facts
from ranvier_training.evaluation.measures import Answer, Ask, Evaluation, calibration_error

CLOSE = 50  # chrF, out of 100
NOT_FRENCH = 500  # sentences


def bleu(translations: Sequence[str], references: Sequence[str]) -> float:
    """sacreBLEU with its default settings and one reference a sentence, as a share."""
    import sacrebleu  # in the "train" extra, which the other evaluations do without

    return float(sacrebleu.corpus_bleu(translations, [references]).score) / 100


def is_close(translation: str, references: Sequence[str]) -> bool:
    import sacrebleu

    return bool(sacrebleu.sentence_chrf(translation, references).score >= CLOSE)


def references_of(pairs: Sequence[parallel.Pair]) -> dict[str, list[str]]:
    references = defaultdict(list)
    for french, english in pairs:
        references[french].append(english)
    return references


def translator_evaluations(ask: Ask, split: parallel.Split) -> Iterator[Evaluation]:
    """A refusal counts as an empty translation."""
    pairs = parallel.tatoeba()[split]
    references = references_of(pairs)
    results = dict(zip(references, ask("translate", list(references)), strict=True))
    score = bleu([results[pair.french].get("text", "") for pair in pairs], [pair.english for pair in pairs])
    scores = {"BLEU": score, "share refused": sum("error" in each for each in results.values()) / len(results)}
    if answers := [
        Answer("True", str(is_close(result["text"], references[french])), result["confidence"], french)
        for french, result in results.items()
        if result.get("confidence") is not None
    ]:
        scores["calibration error"] = calibration_error(answers, bins=10)
    yield Evaluation(f"Tatoeba {split}", scores)

    # A request of nothing but refusals would itself be refused, so each English sentence follows a French one.
    english = list(dict.fromkeys(pair.english for pair in pairs))
    mixed = [text for sentence in english[:: len(english) // NOT_FRENCH] for text in ("Oui.", sentence)]
    refusals = ["error" in result for result in ask("translate", mixed)[1::2]]
    yield Evaluation(f"Tatoeba {split}, the English side", {"share refused": sum(refusals) / len(refusals)})
    yield facts.evaluation(ask, split)
