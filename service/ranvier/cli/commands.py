"""The commands' arguments and help."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

Paths = Annotated[
    list[Path] | None, Argument(metavar="[PATH]...", help=".onnx files, Hugging Face folders or repositories.")
]
ModelName = Annotated[
    str, Argument(metavar="MODEL", help="A name from `ranvier models` or ./models, a model's folder, or an .onnx file.")
]
TextColumn = Annotated[str | None, Option(help="The name or number of the column that holds the texts.")]
Sheet = Annotated[str | None, Option(help="Of a workbook that has several.")]
Encoding = Annotated[str | None, Option(help="Of text files with no byte-order mark, such as cp1252. [default: utf-8]")]


def serve(
    paths: Paths = None,
    name: Annotated[str | None, Option(help="Where the paths hold one model, serve it under this name.")] = None,
    host: Annotated[str | None, Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="[default: 3000]")] = None,
    grpc_port: Annotated[int | None, Option(help="gRPC is off without one.")] = None,
    workers: Annotated[int | None, Option(help="[default: one for each core, up to 8]")] = None,
    threads: Annotated[int | None, Option(help="For each run of a model. [default: cores / workers]")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="[default: auto]")] = None,
) -> None:
    """Serve the bundled models, or only those given.

    Each option is also an environment variable, such as RANVIER_PORT; docs/operations.md lists them all.

    \b
    ranvier serve
    ranvier serve my-model.onnx --port 8000 --grpc-port 8001
    """
    from ranvier.settings import load_settings

    options = {"host": host, "port": port, "grpc_port": grpc_port, "workers": workers, "threads": threads}
    settings = load_settings(models=paths or None, model_name=name, device=device, **options)

    from ranvier import server

    server.serve(settings)


def bento(paths: Paths = None, name: Annotated[str, Option(help="Of the Bento.")] = "ranvier") -> None:
    """Build a Bento that serves the models given, or the bundled ones, and print its tag.

    \b
    ranvier bento my-model.onnx --name my-service
    bentoml containerize my-service:latest
    """
    from ranvier.bento.packaging import build_bento
    from ranvier.settings import load_settings

    print(build_bento(load_settings(models=paths or None), name))


def models(paths: Paths = None) -> None:
    """List models with their task, size and measured score: a table, or JSON in a pipe.

    \b
    ranvier models
    ranvier models ./models
    """
    from ranvier.cli.listing import list_models

    list_models(paths)


def inspect(path: Annotated[str, Argument(help="An .onnx file, a model's folder or name, or a repository.")]) -> None:
    """Show a model's inputs and outputs, whether requests can be merged, its speed, and a working curl.

    \b
    ranvier inspect my-model.onnx
    """
    from ranvier.cli.inspection import inspect_models

    inspect_models(path)


def predict(
    model: ModelName,
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Files, folders or zips; - for standard input.")],
    output: Annotated[Path | None, Option(help="In place of standard output.")] = None,
    form: Annotated[
        Literal["jsonl", "csv", "tsv", "xlsx", "conllu"] | None,
        Option("--format", help="[default: by the output's suffix, else jsonl]"),
    ] = None,
    lines: Annotated[bool, Option("--lines", help="Each line of a text file is a text of its own.")] = False,
    task: Annotated[str | None, Option(help="Where a model has several, such as embed-words.")] = None,
    changes: Annotated[list[str] | None, Option("--set", help="An option of the task, such as beam=2.")] = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Run a model over files, with no server. An unusable input is reported, and the rest are answered.

    \b
    ranvier predict digits-cnn scans/ --output digits.csv
    ranvier predict churn.onnx customers.xlsx --output scored.xlsx
    echo "I saw a saw" | ranvier predict pos-transformer - --format conllu
    """
    from ranvier.cli.prediction import Job, predict_files
    from ranvier.inputs.folders import FileOptions

    job = Job(model, task, dict(change.partition("=")[::2] for change in changes or ()))
    if not predict_files(job, inputs, FileOptions(lines, encoding, sheet, text_column), output, form):
        raise typer.Exit(1)
