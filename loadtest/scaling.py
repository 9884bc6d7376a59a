"""`make scaling`: each route through each interface, on a usual input and on one ten times its size."""

import subprocess
import time
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import grpc
import numpy as np
from PIL import Image, ImageDraw

import ranvier
from loadtest import drivers
from loadtest.contenders import Contender, start_ranvier
from loadtest.drills import picture_of
from loadtest.drivers import Request
from loadtest.processes import TOOLS
from loadtest.tensor_workloads import tensor_request
from ranvier_training.evaluation import asking

SENTENCE = "The committee met in Geneva on Tuesday, but it didn't reach a decision. "
FRENCH = "Ma sœur a acheté une voiture rouge hier. "
# A title, the model, the task, and the inputs at a given scale.
CASES: list[tuple[str, str, str, Callable[[int], list[Any]]]] = [
    ("classify 10 scans", "digits-cnn", "classify-digits", lambda n: [picture_of("7", 100).body] * 10 * n),
    (
        "classify a 1.2-megapixel photo",
        "digits-cnn",
        "classify-digits",
        lambda n: [picture_of("7", round(1095 * n**0.5), "JPEG").body],
    ),
    ("read a line of 5 digits", "digits-reader", "read-digits", lambda n: [picture_of("80571" * n, 80).body]),
    ("read a PDF page of 20 lines", "digits-reader", "read-digits", lambda n: [document_of(n)]),
    ("reconstruct 10 scans", "digits-ae", "reconstruct-digits", lambda n: [picture_of("7", 100).body] * 10 * n),
    ("generate 100 digits", "digits-gan", "generate-digits", lambda n: [7] * 100 * n),
    *(
        (f"{verb} 1,500 words, `{model}`", model, task, lambda n: [SENTENCE * 100 * n])
        for verb, task, models in (
            ("tag", "tag", ("pos-transformer", "pos-rnn", "ner-transformer")),
            ("classify", "classify-text", ("sentiment-transformer", "sentiment-rnn", "sentiment-tfidf")),
        )
        for model in models
    ),
    *(
        (f"translate 10 sentences, `{model}`", model, "translate", lambda n: [FRENCH * 10 * n])
        for model in ("fr-en-transformer", "fr-en-rnn")
    ),
    ("find words similar to 100", "words-skipgram", "similar-words", lambda n: ["river"] * 100 * n),
    ("embed 1,000 words", "words-skipgram", "embed-words", lambda n: ["river"] * 1000 * n),
    ("classify 1,000 rows", "iris-perceptron", "classify-rows", lambda n: [[5.1, 3.5, 1.4, 0.2]] * 1000 * n),
]


def document_of(pages: int) -> bytes:
    page, file = Image.new("L", (1240, 1754), 255), BytesIO()
    lines = "\n".join(f"{number * 7919 / 100:.2f}" for number in range(1, 21))
    ImageDraw.Draw(page).text((150, 120), lines, 0, font_size=40, spacing=36)
    page.save(file, "PDF", resolution=150, save_all=True, append_images=[page] * (pages - 1))
    return file.getvalue()


def milliseconds(work: Callable[[], object], repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def peak_growth(server: Contender, request: Request) -> float:
    """In megabytes, over what the worker held before."""
    assert server.process
    status = Path(f"/proc/{server.process.children()[0].pid}/status")
    status.with_name("clear_refs").write_text("5")  # resets the peak

    def peak() -> float:
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1000

    before = peak()
    drivers.post(server.url, request)
    return peak() - before


def from_the_command_line(model: str, task: str, inputs: list[Any]) -> float:
    with TemporaryDirectory() as folder:
        if isinstance(inputs[0], bytes):
            for number, picture in enumerate(inputs):
                Path(folder, f"{number}.png").write_bytes(picture)
        else:
            name = "rows.csv" if isinstance(inputs[0], list) else "lines.txt"
            Path(folder, name).write_text("".join(f"{given}\n".replace("[", "").replace("]", "") for given in inputs))
        command = [str(TOOLS / "ranvier"), "predict", model, folder, "--task", task]
        return milliseconds(partial(subprocess.run, command, check=True, capture_output=True), repeats=1)


def row(title: str, columns: list[list[float | None]]) -> None:
    cells = ["" if small is None else f"{small:,.1f} / {large:,.1f}" for small, large in zip(*columns, strict=True)]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    own, under_bentoml = start_ranvier("ranvier"), start_ranvier("bentoml")
    assert own.process
    assert under_bentoml.process

    def over_http(request: Request) -> list[float | None]:
        growth = peak_growth(own, request)
        return [growth, *(milliseconds(partial(drivers.post, server.url, request)) for server in (own, under_bentoml))]

    print("| Input | Peak MB | `ranvier serve` | `bentoml serve` | gRPC | Python | `ranvier predict` |")
    print("|---|---|---|---|---|---|---|")
    with own.process, under_bentoml.process, grpc.insecure_channel(own.grpc) as channel:
        for title, model, task, make in CASES:
            predictor, columns = ranvier.load(model), []
            for inputs in (make(1), make(10)):
                served = over_http(Request(*asking.request_for(model, task, inputs)))
                in_process = milliseconds(partial(predictor.predict, inputs, task))
                columns.append([*served, None, in_process, from_the_command_line(model, task, inputs)])
            row(title, columns)
        for form in ("json", "binary"):
            columns = []
            for batch in (np.random.default_rng(0).random((rows, 784), np.float32) for rows in (200, 2000)):
                call = partial(
                    channel.unary_unary(drivers.GRPC_METHOD),
                    tensor_request("grpc", "digits-mlp", {"pixels": batch}).body,
                )
                served = over_http(tensor_request(form, "/v2/models/digits-mlp/infer", {"pixels": batch}))
                columns.append([*served, milliseconds(call) if form == "binary" else None, None, None])
            row(f"infer 200 rows, {form}", columns)


if __name__ == "__main__":
    main()
