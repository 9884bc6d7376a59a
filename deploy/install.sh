#!/bin/sh
# Installs Ranvier into the image, with the extra that is named: cpu or cuda.
set -eu
/opt/installer/bin/uv pip install --no-cache --python /opt/ranvier/bin/python \
    --constraint constraints.txt --constraint constraints-cuda.txt ".[$1]"
cd /opt/ranvier/lib/python3*/site-packages
# What a server never loads: test data, C++ sources, tools, the hub's download client, the C library's twin, AVIF, symbols.
rm -rf onnx/backend/test onnxruntime/transformers cv2/data hf_xet huggingface_hub onnxruntime/capi/libonnxruntime.so*
rm -rf simdjson/*.cpp simdjson/*.h
rm -rf numpy/tests numpy/*/tests numpy/f2py regex/tests onnxruntime/quantization onnxruntime/tools PIL/_avif*.so pillow.libs/libavif*
strip ml_dtypes/*.so uvloop/*.so csimdjson*.so tokenizers/*.so aiohttp/*.so regex/*.so yaml/*.so
strip PIL/_imaging.*.so numpy/_core/_multiarray_umath.*.so pypdfium2_raw/*.so
strip aiohttp/_websocket/*.so kornia_rs/*.so multidict/*.so httptools/parser/*.so propcache/*.so frozenlist/*.so
# Leaves bytecode for the modules that a server imports and no others: a quick start at a fraction of the size.
PYTHONDONTWRITEBYTECODE= /opt/ranvier/bin/python -c "import ranvier.cli, ranvier.server"
