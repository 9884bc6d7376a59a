"""What `ranvier train` does: adjusts a recipe, trains it, and publishes the result."""

import dataclasses
import importlib
import pkgutil
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

import torch
from pydantic import TypeAdapter, ValidationError

from ranvier.errors import SetupError, describe
from ranvier.manifest import Score
from ranvier.predictor import Predictor
from ranvier.settings import bundled_models, core_count
from ranvier.system import keep_scratch_memory
from ranvier_training import recipes, weights
from ranvier_training.datasets.labelled import DataOptions
from ranvier_training.evaluation import asking, scoring
from ranvier_training.export.baseline import baseline_of
from ranvier_training.export.publish import publish
from ranvier_training.export.versions import check_name
from ranvier_training.fit import Run
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.trainers.trained import Recipe, Trained


@dataclass(frozen=True)
class TrainingRequest:
    """All that shapes the result."""

    recipe: str
    data: Path | None
    pretrained: str | None
    start: str | None
    changes: list[str]
    seed: int
    data_options: DataOptions = DataOptions()  # noqa: RUF009 - a tuple

    def words(self) -> Iterator[str]:
        yield from ("ranvier", "train", self.recipe)
        given = {"--data": self.data, "--pretrained": self.pretrained, "--from": self.start, "--seed": self.seed}
        label, ignore, files = self.data_options
        given |= {
            "--label": label,
            "--text-column": files.text_column,
            "--sheet": files.sheet,
            "--encoding": files.encoding,
        }
        repeated = [*(("--ignore", name) for name in ignore), *(("--set", change) for change in self.changes)]
        for option, value in (*given.items(), *repeated):
            yield from (option, str(value)) if value else ()


def train_model(
    request: TrainingRequest, output: Path, name: str, device: str, checkpoints: Path, *, keep_weights: bool
) -> tuple[Path, list[Score]]:
    check_name(name)
    output.mkdir(parents=True, exist_ok=True)  # fails now, rather than after the training
    torch.set_num_threads(min(torch.get_num_threads(), core_count()))
    torch.set_flush_denormal(True)  # tiny gradients otherwise slow a processor many times over
    keep_scratch_memory()
    versions = [file.parent for file in (output / name).glob("*/manifest.json") if file.parent.name.isdecimal()]
    predecessor = max(versions, key=lambda folder: int(folder.name), default=None)
    run = Run(
        checkpoints, request.seed, device, request.data, data_options=request.data_options, predecessor=predecessor
    )
    recipe, run = _plan(request, output, run)
    trained = recipe.train(run)
    options = trained.manifest.options | {
        part: dataclasses.asdict(getattr(recipe, part)) for part in ("network", "schedule") if hasattr(recipe, part)
    }
    manifest = trained.manifest.model_copy(
        update={"seed": request.seed, "command": shlex.join(request.words()), "options": options}
    )
    network = trained.network.network if isinstance(trained, Trained) else trained.network
    files = trained.files | (weights.as_file(network) if keep_weights else {})
    scores: list[Score] = []

    def score(predictor: Predictor) -> dict[str, Any]:
        ask = asking.in_process(predictor)
        if request.data:
            evaluations, command = (
                [scoring.on_own_data(predictor, ask, request.data, request.data_options, only_held_out=True)],
                shlex.join(request.words()),
            )
        else:
            evaluations, command = scoring.on_public_data(predictor, ask, "test"), f"ranvier evaluate {name}"
        for evaluation in evaluations:
            scores.extend(
                Score(metric=m, data=evaluation.data, value=round(v, 5), command=command)
                for m, v in evaluation.scores.items()
            )
        histograms = baseline_of(predictor, request.data, request.data_options) if request.data else {}
        return {"scores": scores, "baseline": histograms}

    return publish(replace(trained, manifest=manifest, files=files), output / name, score), scores


def _plan(request: TrainingRequest, output: Path, run: Run) -> tuple[Recipe, Run]:
    known = [module.name.replace("_", "-") for module in pkgutil.iter_modules(recipes.__path__)]
    if request.recipe not in known:
        raise SetupError(f"there is no recipe '{request.recipe}'; expected one of {', '.join(known)}")
    recipe = importlib.import_module(f"{recipes.__name__}.{request.recipe.replace('-', '_')}").RECIPE
    takes_encoder = hasattr(recipe, "with_encoder")
    start = request.start or (None if takes_encoder else request.pretrained)
    if start is None and request.data and any(bundled_models().glob(f"{request.recipe}/*/{weights.FILE}")):
        start = str(bundled_models() / request.recipe)
    encoder = request.pretrained if takes_encoder else None
    if start and start != "scratch":
        model = Predictor(output / start if (output / start).is_dir() else start).model
        run = replace(run, start_from=model.path.parent)
        encoder = encoder or (model.manifest and model.manifest.options.get("network", {}).get("name")) or None
    recipe = recipe.for_run(run)
    if encoder and takes_encoder:
        recipe = recipe.with_encoder(PretrainedOptions(encoder))
    for change in request.changes:
        path, _, value = change.partition("=")
        recipe = _changed(recipe, path.split("."), value, change)
    return recipe, run


def _changed(settings: Any, path: list[str], text: str, change: str) -> Any:
    names = [field.name for field in dataclasses.fields(settings)] if dataclasses.is_dataclass(settings) else []
    name, *rest = path
    if name not in names:
        raise SetupError(f"--set {change}: there is no setting '{name}'; expected one of {', '.join(names)}")
    if rest or dataclasses.is_dataclass(getattr(settings, name)):
        return replace(settings, **{name: _changed(getattr(settings, name), rest or [""], text, change)})
    try:
        kind = TypeAdapter(get_type_hints(type(settings), include_extras=True)[name])
        return replace(
            settings, **{name: kind.validate_json(text) if text.startswith("[") else kind.validate_python(text)}
        )
    except ValidationError as error:
        raise SetupError(f"--set {change}: {describe(error)}") from None
