"""`ranvier train`, `evaluate`, `study` and `pull`, which join the command line through entry points."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ranvier.cli.commands import Encoding, ModelName, Sheet, TextColumn
from ranvier.errors import SetupError

if TYPE_CHECKING:
    from ranvier_training.datasets.labelled import DataOptions

Data = Annotated[
    Path | None, Option(exists=True, help="Your own: a folder or zip of images by label, CoNLL-U, IOB2, or a table.")
]
Label = Annotated[str | None, Option(help="The name or number of the column to predict.")]
Ignore = Annotated[list[str] | None, Option(help="A column not to learn from.")]
Device = Literal["cpu", "cuda"]
Checkpoints = Annotated[Path, Option(help="A run that was stopped resumes from here.")]


def train(
    model: Annotated[
        str, Argument(help="A recipe: a bundled model's name, text-classifier, rows-classifier or rows-regressor.")
    ],
    data: Data = None,
    name: Annotated[str | None, Option(help="Of the new model. [default: the recipe's]")] = None,
    output: Annotated[Path, Option(help="The model repository to write to.")] = Path("models"),
    pretrained: Annotated[
        str | None, Option(help="A BERT-style encoder to fine-tune: a Hugging Face name or a folder.")
    ] = None,
    start: Annotated[str | None, Option("--from", help="A model of yours to go on from, or 'scratch'.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", help="A setting of the recipe, such as network.cell=gru.")
    ] = None,
    seed: int = 0,
    device: Device = "cpu",
    checkpoints: Checkpoints = Path("checkpoints"),
    keep_weights: Annotated[bool, Option("--weights/--no-weights", help="Keep the float weights, for --from.")] = True,
    label: Label = None,
    ignore: Ignore = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Train a model, check its export, score it, and write it as the next version.

    \b
    ranvier train digits-rnn --set network.cell=gru
    ranvier train digits-cnn --data my-scans/ --name my-digits
    ranvier train rows-classifier --data customers.xlsx --label churned --ignore phone
    ranvier train text-classifier --data tickets.csv --pretrained sentence-transformers/all-MiniLM-L6-v2
    """
    _need_extra("training")
    from ranvier_training.training import TrainingRequest, train_model

    options = _data_options(label, ignore, text_column, sheet, encoding)
    order = TrainingRequest(model, data, pretrained, start, changes or [], seed, options)
    folder, scores = train_model(order, output, name or model, device, checkpoints, keep_weights=keep_weights)
    _show({"model": name or model, "version": folder.name, "path": str(folder)}, [s.model_dump() for s in scores])


def evaluate(
    model: ModelName,
    data: Data = None,
    report: Annotated[Path | None, Option(help="The HTML report. [default: reports/MODEL.html]")] = None,
    url: Annotated[str | None, Option(help="Ask this running server, rather than the model in this process.")] = None,
    split: Annotated[Literal["test", "validation"], Option(help="Of the public data.")] = "test",
    label: Label = None,
    ignore: Ignore = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Score a model through the serving code, and write a report of its mistakes.

    \b
    ranvier evaluate digits-cnn --url http://127.0.0.1:3000
    ranvier evaluate my-digits --data more-scans.zip
    """
    from ranvier.predictor import Predictor
    from ranvier_training.evaluation import asking, scoring
    from ranvier_training.evaluation.report import write_report

    predictor = Predictor(model)
    loaded = predictor.model
    if predictor.task().name in ("translate", "similar-words"):
        _need_extra("this score", ("scipy",))
    ask = asking.over_http(url, loaded.name) if url else asking.in_process(predictor)
    options = _data_options(label, ignore, text_column, sheet, encoding)
    evaluations = (
        [scoring.on_own_data(predictor, ask, data, options)] if data else scoring.on_public_data(predictor, ask, split)
    )
    report = report or Path("reports", f"{loaded.name}.html")
    write_report(report, f"{loaded.name}, version {loaded.version}", evaluations)
    scores = [
        {"data": e.data, "metric": metric, "value": value} for e in evaluations for metric, value in e.scores.items()
    ]
    _show(
        {
            "model": loaded.name,
            "version": loaded.version,
            "path": url or str(loaded.path.parent),
            "report": str(report),
        },
        scores,
    )


def study(
    name: Annotated[
        str, Argument(help="xor, iris, training, gradients, saw, length, data-size, word-vectors or pretraining.")
    ],
    page: Annotated[Path, Option(help="The Markdown page to write into.")] = Path("reports/studies.md"),
    is_quick: Annotated[bool, Option("--quick", help="On scraps of data: it shows only that the study runs.")] = False,
    jobs: Annotated[int | None, Option(min=1, help="Trials at once. [default: one for each core]")] = None,
    seed: Annotated[int, Option(help="The first one.")] = 0,
    device: Device = "cpu",
    checkpoints: Checkpoints = Path("checkpoints"),
) -> None:
    """Run one comparison with several seeds, and write its table and plot.

    \b
    ranvier study xor
    ranvier study length --device cuda --page docs/studies.md
    """
    _need_extra("a study")
    from ranvier.settings import core_count
    from ranvier_training.fit import Run
    from ranvier_training.study import conduct, report

    jobs = jobs or (1 if is_quick else core_count())
    print(report(name, conduct(name, Run(checkpoints, seed, device), is_quick=is_quick, jobs=jobs), page))
    print(f"The table and its plot are in {page}", file=sys.stderr)


def pull(
    hub_id: Annotated[str, Argument(help="Such as sentence-transformers/all-MiniLM-L6-v2, or a folder.")],
    name: Annotated[str | None, Option(help="[default: the end of the id]")] = None,
    output: Annotated[Path, Option(help="The repository to add it to.")] = Path("models"),
) -> None:
    """Fetch a Hugging Face model, export it if it has no ONNX file, and write it as the next version.

    \b
    ranvier pull sentence-transformers/all-MiniLM-L6-v2
    ranvier serve models
    """
    if not find_spec("huggingface_hub"):
        raise SetupError("the container image cannot download; pull the model outside it, and mount the folder")
    from ranvier_training.export.versions import check_name
    from ranvier_training.hub import pull

    def export(source: Path, target: Path) -> None:
        _need_extra(f"{hub_id} has no ONNX file, and exporting one", ("torch", "transformers"))
        from ranvier_training.hub import export

        export.export(source, target)

    check_name(name := name or Path(hub_id).resolve().name)
    print(pull.pull(hub_id, output / name, export))


def _data_options(
    label: str | None, ignore: list[str] | None, text_column: str | None, sheet: str | None, encoding: str | None
) -> DataOptions:
    from ranvier.inputs.folders import FileOptions
    from ranvier_training.datasets.labelled import DataOptions

    return DataOptions(label, tuple(ignore or ()), FileOptions(encoding=encoding, sheet=sheet, text_column=text_column))


def _need_extra(purpose: str, packages: tuple[str, ...] = ("torch", "onnxscript", "matplotlib", "sklearn")) -> None:
    if not all(map(find_spec, (*packages, "sacrebleu"))):
        raise SetupError(f'{purpose} needs the "train" extra; in a clone of Ranvier, run: pip install ".[cpu,train]"')


def _show(facts: dict[str, str], scores: list[dict[str, object]]) -> None:
    if sys.stdout.isatty():
        print(*(f"{name}: {value}" for name, value in facts.items()), sep="\n")
        print(*(f"{score['value']:8.4f}  {score['metric']}, {score['data']}" for score in scores), sep="\n")
    else:
        print(json.dumps(facts | {"scores": scores}, indent=1))
