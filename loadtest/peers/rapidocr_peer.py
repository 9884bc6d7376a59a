"""RapidOCR's recogniser (PP-OCR) in its own process, without the detector that would find the line for it.

Each line in is a JSON question, and each line out its answer, with the seconds that decoding and reading took.
"""

import base64
import json
import sys
import time

import cv2
import numpy as np
from rapidocr import RapidOCR
from rapidocr.ch_ppocr_rec import TextRecInput

engine = RapidOCR(params={"Global.log_level": "error", "EngineConfig.onnxruntime.intra_op_num_threads": 1})
engine(np.zeros((32, 64, 3), np.uint8), use_det=False, use_cls=False)  # it loads a model on first use
recogniser = engine.text_rec
for line in sys.stdin:
    question = json.loads(line)
    files = [np.frombuffer(base64.b64decode(each), np.uint8) for each in question["inputs"]]
    recogniser.rec_batch_num = question["batch_size"]
    started = time.perf_counter()
    read = recogniser(TextRecInput([cv2.imdecode(file, cv2.IMREAD_COLOR) for file in files]))
    seconds = time.perf_counter() - started
    results = [{"text": text, "confidence": float(score)} for text, score in zip(read.txts, read.scores, strict=True)]
    print(json.dumps({"seconds": seconds, "results": results}), flush=True)
