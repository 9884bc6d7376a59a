"""mosec, at several batch sizes; the benchmark uses whichever does best."""

import os
from typing import Any

from bodies import FORMS, reader, table, writer
from common import load, load_for_records
from mosec import Runtime, Server, Worker


class Onnx(Worker):
    def __init__(self) -> None:
        super().__init__()
        model, form = os.environ["MODEL"], os.environ["FORM"]
        self.run, self.deserialize, self.serialize = load(model), reader(model, form), writer(form)

    def forward(self, data: Any) -> Any:
        if self.max_batch_size == 1:
            return self.run(table([data]))
        outputs, end = self.run(table(data)), 0
        return [outputs[end : (end := end + len(rows))] for rows in data]


class Records(Worker):
    def __init__(self) -> None:
        super().__init__()
        self.answer, self.deserialize, self.serialize = load_for_records("churn"), bytes, bytes

    def forward(self, data: Any) -> Any:
        return self.answer([data])[0] if self.max_batch_size == 1 else self.answer(data)


if __name__ == "__main__":
    server = Server()
    server.register_runtime(
        {
            f"/{model}/{form}/{size}": [
                Runtime(Onnx, max_batch_size=size, max_wait_time=1, env=[{"MODEL": model, "FORM": form}])
            ]
            for model, form in FORMS
            for size in (1, 16, 32, 64)
        }
        | {f"/records/{size}": [Runtime(Records, max_batch_size=size, max_wait_time=1)] for size in (1, 16, 32, 64)}
    )
    server.run()
