"""A mix of requests for whatever the server has loaded. The bundled models' answers are checked against the truth.

    locust -f loadtest/locustfile.py --headless -H http://127.0.0.1:3000 --shape steps --html reports/locust.html

It exits with 1 when an objective is missed.
"""

import json
import math
import os
import random
from collections.abc import Callable
from io import BytesIO
from itertools import cycle, islice
from typing import Any
from urllib.parse import quote

from locust import FastHttpUser, LoadTestShape, between, events
from PIL import Image, ImageDraw, ImageFont

STEPS = 5
SENTENCES = {"The dog barked.": "DET", "She reads old books on the train.": "PRON", "Two birds flew away.": "NUM"}


def picture(number: int, size: int) -> bytes:
    middle = size * len(str(number)), size
    image, file = Image.new("L", (2 * middle[0], 2 * size), 240), BytesIO()
    ImageDraw.Draw(image).text(middle, str(number), 30, ImageFont.load_default(size), anchor="mm")
    image.save(file, "PNG" if size < 100 else "JPEG")
    return file.getvalue()


SCANS = [(digit, picture(digit, size)) for digit in range(10) for size in (40, 55, 70)]
PHOTOS = [(digit, picture(digit, 700)) for digit in range(10)]
LINES = [(str(number), picture(number, 50)) for number in (2718, 40_953, 867)]
FLOWERS = {"setosa": [5.0, 3.4, 1.5, 0.2], "virginica": [7.1, 3.0, 6.1, 2.2]}
EXAMPLES_WEIGHT = 5
CHECKS: list[tuple[str, Any]] = []  # each as often as its weight


def checked(model: str, weight: int) -> Callable[[Any], None]:
    """Puts a method in the mix wherever that model is loaded."""
    return lambda method: CHECKS.extend([(model, method)] * weight)


@events.init_command_line_parser.add_listener
def add_options(parser: Any) -> None:
    parser.add_argument("--shape", choices=["mixed", "steps", "soak"], default="mixed")
    parser.add_argument("--peak-users", type=int, default=50)
    parser.add_argument("--seconds", type=int, help="a minute for mixed, five for steps, and an hour for soak")
    parser.add_argument("--max-p95-ms", type=float, default=100)
    parser.add_argument("--max-failure-share", type=float, default=0)


@events.quitting.add_listener
def judge(environment: Any, **_: Any) -> None:
    total, options = environment.stats.total, environment.parsed_options
    p95 = total.get_response_time_percentile(0.95)
    is_met = total.num_requests and p95 <= options.max_p95_ms and total.fail_ratio <= options.max_failure_share
    verdict = "met" if is_met else "missed"
    print(f"{total.num_requests} requests, {total.num_failures} failed, p95 {p95} ms: objectives {verdict}")
    environment.process_exit_code = 0 if is_met else 1


class Shape(LoadTestShape):
    def tick(self) -> tuple[int, float] | None:
        options: Any = self.runner and self.runner.environment.parsed_options
        elapsed: float = self.get_run_time()  # type: ignore[no-untyped-call]
        progress = elapsed / (options.seconds or {"mixed": 60, "steps": 300, "soak": 3600}[options.shape])
        share = (int(progress * STEPS) + 1) / STEPS if options.shape == "steps" else 1
        return (max(1, round(share * options.peak_users)), options.peak_users) if progress < 1 else None


class Caller(FastHttpUser):
    wait_time = between(0.02, 0.2)
    default_headers = {"Authorization": f"Bearer {os.environ.get('RANVIER_API_KEYS', '').split(',')[0]}"}

    def on_start(self) -> None:
        self.examples = self.client.get("/v1/examples").json()["examples"]
        loaded = {example["model"] for example in self.examples}
        self.tasks = [method for model, method in CHECKS if model in loaded] + [Caller.send_example] * EXAMPLES_WEIGHT

    def send_example(self) -> None:
        """To any model, the user's own too. It must give an answer, though which is not known."""
        example = random.choice(self.examples)
        name = quote(example["model"], safe="")
        if example["task"]:
            path, body = f"{example['path']}?model={name}", example["body"]
        else:
            inputs = [x | {"data": list(islice(cycle(x["data"]), math.prod(x["shape"])))} for x in example["inputs"]]
            path, body = f"/v2/models/{name}/infer", {"inputs": inputs}
        self.ask(path, json.dumps(body).encode(), lambda reply: bool(reply.get("results") or reply["outputs"]))

    def ask(self, path: str, body: Any, is_right: Callable[[Any], bool], name: str | None = None) -> None:
        with self.client.post(path, data=body, name=name, catch_response=True) as reply:
            if reply.status_code == 200 and not is_right(reply.json()):
                reply.failure("wrong answer")

    @checked("digits-cnn", 20)
    def classify_scan(self) -> None:
        digit, file = random.choice(SCANS)
        self.ask("/v1/digits/classify", file, lambda reply: reply["results"][0]["digit"] == digit)

    @checked("digits-cnn", 1)
    def classify_photo(self) -> None:
        digit, file = random.choice(PHOTOS)
        self.ask("/v1/digits/classify", file, lambda reply: reply["results"][0]["digit"] == digit, "photo")

    @checked("digits-reader", 4)
    def read_number(self) -> None:
        text, file = random.choice(LINES)
        self.ask("/v1/digits/read", file, lambda reply: reply["results"][0]["text"] == text)

    @checked("iris-perceptron", 5)
    def classify_rows(self) -> None:
        labels = random.choices(list(FLOWERS), k=random.choice([1, 1, 50]))
        rows = [FLOWERS[label] for label in labels]
        as_csv = "\n".join(",".join(map(str, row)) for row in rows)
        body = random.choice([json.dumps({"rows": rows}), as_csv]).encode()
        self.ask("/v1/rows/classify", body, lambda reply: [each["label"] for each in reply["results"]] == labels)

    @checked("digits-ae", 4)
    def reconstruct(self) -> None:
        self.ask("/v1/digits/reconstruct", random.choice(SCANS)[1], lambda reply: reply["results"][0]["error"] < 0.05)

    @checked("pos-transformer", 10)
    def tag(self) -> None:
        sentences = random.choices(list(SENTENCES), k=random.choice([1, 1, 1, 5, 40]))
        body = json.dumps({"texts": [" ".join(sentences)]}).encode()
        self.ask("/v1/text/tag", body, lambda reply: reply["results"][0]["tokens"][0]["tag"] == SENTENCES[sentences[0]])

    @checked("sentiment-transformer", 5)
    def classify_text(self) -> None:
        text, label = random.choice(
            [("A warm, funny and moving film.", "positive"), ("Dull and far too long.", "negative")]
        )
        self.ask("/v1/text/classify", text.encode(), lambda reply: reply["results"][0]["label"] == label)

    @checked("fr-en-transformer", 2)
    def translate(self) -> None:
        body = f"J'ai {random.randrange(2, 99)} livres.".encode()
        self.ask("/v1/text/translate", body, lambda reply: reply["results"][0]["text"].startswith("I have"))

    @checked("words-skipgram", 2)
    def similar_words(self) -> None:
        word, near = random.choice([("monday", "day"), ("france", "belgium"), ("violin", "cello")])
        body = json.dumps({"queries": [word]}).encode()
        self.ask("/v1/words/similar", body, lambda reply: near in str(reply["results"][0]["words"]))

    @checked("digits-mlp", 5)
    def infer(self) -> None:
        pixels = {"name": "pixels", "datatype": "FP32", "shape": [1, 784], "data": random.choices([0, 0, 0, 1], k=784)}
        body = json.dumps({"inputs": [pixels]}).encode()
        self.ask("/v2/models/digits-mlp/infer", body, lambda reply: abs(sum(reply["outputs"][0]["data"]) - 1) < 0.01)
