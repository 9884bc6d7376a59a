"""Chooses the evaluations for a model."""

from pathlib import Path
from typing import Any

from ranvier.errors import SetupError
from ranvier.inputs.tables.cells import label_key
from ranvier.predictor import Predictor
from ranvier.settings import bundled_models
from ranvier.tasks.entities import is_iob2
from ranvier_training.datasets import iris, labelled, sst, tables, transcribed
from ranvier_training.evaluation import asking, companies, digits, reading, text
from ranvier_training.evaluation.measures import Ask, Evaluation, with_recalls
from ranvier_training.evaluation.sentiment import SIDES, sentiment_evaluations
from ranvier_training.evaluation.translation import translator_evaluations
from ranvier_training.evaluation.words import vector_evaluations


def on_public_data(predictor: Predictor, ask: Ask, split: digits.Split) -> list[Evaluation]:
    task = predictor.task()
    labels = task.manifest.labels
    if task.name == "classify-digits" and labels == list("0123456789"):
        return list(digits.classifier_evaluations(ask, split, is_thorough="no_digit" in task.outputs))
    if task.name == "read-digits":
        return list(reading.reader_evaluations(ask, split))
    if task.name == "reconstruct-digits":
        return list(digits.autoencoder_evaluations(ask, split))
    if task.name == "tag" and {"NOUN", "B-PER"} & set(labels):
        names = [companies.evaluation(ask)] if is_iob2(labels) else []
        return [*text.tagger_evaluations(ask, split, of_entities=is_iob2(labels)), *names]
    if task.name == "generate-digits":
        return [digits.generator_evaluation(ask, asking.in_process(Predictor(bundled_models() / "digits-cnn")), split)]
    if task.name == "classify-text" and set(SIDES) <= set(labels) <= set(sst.LABELS):
        return list(sentiment_evaluations(ask, split, has_neutral="neutral" in labels))
    if task.name == "classify-rows" and labels == iris.SPECIES:
        flowers = iris.read(task.manifest.seed or 0)[1]
        return [text.classify(ask, task.name, f"Iris, {len(flowers)} held-out flowers", flowers)]
    if task.name == "translate":
        return list(translator_evaluations(ask, split))
    if task.name == "similar-words":
        return list(vector_evaluations(ask))
    raise SetupError(f"no public test set has the labels of {predictor.model.name}; give your own with --data")


def on_own_data(
    predictor: Predictor, ask: Ask, path: Path, options: labelled.DataOptions, *, only_held_out: bool = False
) -> Evaluation:
    task = predictor.task()
    name = path.resolve().name + (", held out from training" if only_held_out else "")
    spelling = {label_key(label): label for label in task.manifest.labels or task.model.estimator.classes}

    def chosen(items: list[Any]) -> list[Any]:
        return labelled.split(items)[1] if only_held_out else items

    def in_the_models_spelling(items: list[labelled.Labelled]) -> list[labelled.Labelled]:
        _check_overlap(path, {item.label for item in items}, spelling)
        return [item._replace(label=spelling.get(label_key(item.label), item.label)) for item in chosen(items)]

    match task.name:
        case "classify-digits":
            return with_recalls(digits.classify(ask, name, in_the_models_spelling(labelled.read_images(path))))
        case "read-digits":
            pictures = transcribed.read(path, options)
            return reading.read(ask, name, transcribed.split(pictures)[1] if only_held_out else pictures)
        case "reconstruct-digits":
            return digits.reconstruct(ask, name, chosen(labelled.read_images(path, need_labels=False)))
        case "classify-text":
            texts = tables.read_texts(path, options)
            return with_recalls(text.classify(ask, task.name, name, in_the_models_spelling(texts)))
        case "classify-rows":
            rows = tables.read_for(task, path, options, is_number=False)
            return with_recalls(text.classify(ask, task.name, name, in_the_models_spelling(rows)))
        case "regress-rows":
            rows = tables.read_for(task, path, options, is_number=True)
            return text.regress(ask, name, labelled.split(rows, by_label=False)[1] if only_held_out else rows)
    if task.name != "tag":
        raise SetupError(f"a model for '{task.name}' is scored on its public data only; leave out --data")
    sentences = labelled.read_tagged(path, options.files.encoding)
    _check_overlap(path, {tag for sentence in sentences for tag in sentence.tags}, spelling)
    for sentence in sentences:
        sentence.tags[:] = [spelling.get(label_key(tag), tag) for tag in sentence.tags]
    return text.tag(ask, name, chosen(sentences))


def _check_overlap(path: Path, found: set[str], spelling: dict[str, str]) -> None:
    if not any(label_key(label) in spelling for label in found):
        theirs, ours = ", ".join(sorted(found)[:5]), ", ".join(list(spelling.values())[:5])
        raise SetupError(f"the labels in {path} ({theirs}) are not the model's ({ours})")
