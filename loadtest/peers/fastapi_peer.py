"""FastAPI with simdjson, uvloop and httptools. The model runs on the loop, which is quicker than its thread pool."""

from io import BytesIO
from typing import Any

import numpy as np
import orjson
import uvicorn
from bodies import FORMS, numbers, reader, table, writer
from common import PORT, load, load_for_records
from fastapi import FastAPI, Request, Response
from PIL import Image, ImageOps

app, cnn, churn = FastAPI(), load("digits-cnn"), load_for_records("churn")


@app.post("/pixels")
async def classify_pixels(request: Request) -> Response:
    return _answer(numbers(await request.body(), "/images").astype(np.float32).reshape(-1, 784) / 255)


@app.post("/picture")
async def classify_picture(request: Request) -> Response:
    """The usual preparation, which neither crops nor centres: grey, inverted, 28x28."""
    picture = ImageOps.invert(Image.open(BytesIO(await request.body())).convert("L")).resize((28, 28))
    return _answer(np.asarray(picture, np.float32).reshape(1, 784) / 255)


@app.post("/records")
async def classify_record(request: Request) -> Response:
    return Response(churn([await request.body()])[0], media_type="application/json")


@app.get("/readyz")
async def ready() -> Response:
    return Response()


def _answer(pixels: Any) -> Response:
    results = [{"digit": int(row.argmax()), "confidence": row.max(), "probabilities": row} for row in cnn(pixels)]
    return Response(
        orjson.dumps({"results": results}, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json"
    )


def add_route(model: str, form: str) -> None:
    run, read, write = load(model), reader(model, form), writer(form)

    @app.post(f"/{model}/{form}")
    async def infer(request: Request) -> Response:
        return Response(write(run(table([read(await request.body())]))))


for each in FORMS:
    add_route(*each)
uvicorn.run(app, port=PORT, access_log=False, log_level="warning", timeout_keep_alive=600)
