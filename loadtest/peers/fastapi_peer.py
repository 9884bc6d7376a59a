"""FastAPI with orjson, uvloop and httptools. The model runs on the loop, which is quicker than its thread pool."""

from io import BytesIO
from typing import Any

import numpy as np
import orjson
import uvicorn
from common import PORT, from_json, from_raw, load, to_json
from fastapi import FastAPI, Request, Response
from PIL import Image, ImageOps

app, mlp, cnn = FastAPI(), load("MLP"), load("CNN")


@app.post("/json")
async def as_json(request: Request) -> Response:
    return Response(to_json(mlp(from_json(await request.body()))), media_type="application/json")


@app.post("/raw")
async def as_raw(request: Request) -> Response:
    return Response(mlp(from_raw(await request.body())).tobytes())


@app.post("/pixels")
async def classify_pixels(request: Request) -> Response:
    return _answer(np.array(orjson.loads(await request.body())["images"], np.float32).reshape(-1, 784) / 255)


@app.post("/picture")
async def classify_picture(request: Request) -> Response:
    """The usual preparation, which neither crops nor centres: grey, inverted, 28x28."""
    picture = ImageOps.invert(Image.open(BytesIO(await request.body())).convert("L")).resize((28, 28))
    return _answer(np.asarray(picture, np.float32).reshape(1, 784) / 255)


@app.get("/readyz")
async def ready() -> Response:
    return Response()


def _answer(pixels: Any) -> Response:
    results = [{"digit": int(row.argmax()), "confidence": row.max(), "probabilities": row} for row in cnn(pixels)]
    return Response(
        orjson.dumps({"results": results}, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json"
    )


uvicorn.run(app, port=PORT, access_log=False, log_level="warning", timeout_keep_alive=600)
