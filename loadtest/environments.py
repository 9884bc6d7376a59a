"""Each peer gets an environment of its own, with the ONNX Runtime that Ranvier has."""

import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

from loadtest.processes import ROOT, TOOLS

FOLDER = Path(__file__).with_name(".environments")
PACKAGES = {
    "bentoml": ["bentoml==1.4.40", "uvloop", "httptools"],
    "fastapi": ["fastapi", "uvicorn[standard]", "pillow", "pysimdjson"],
    "mosec": ["mosec==0.9.8", "pysimdjson"],
    "mlserver": ["mlserver==1.7.1", "mlserver-sklearn==1.7.1"],
    "triton": ["nvidia-pytriton==0.7.0"],
    "spacy": ["spacy>=3.8,<3.9", "click", "pip"],
    "rapidocr": ["rapidocr==3.10.1"],
    "sentences": ["bentoml==1.4.40", "uvloop", "httptools", "sentence-transformers"],
    # It does not start with any later transformers, nor its ONNX engine with any later PyTorch.
    "infinity": ["infinity-emb[torch,optimum,server,logging]==0.0.80", "transformers<4.49", "torch<2.9"],
}
_LIBRARIES = {"spacy": PACKAGES["spacy"], "gensim": ["gensim==4.4.0"]}  # these run no ONNX model
# These have no build for a newer Python.
_PYTHONS = dict.fromkeys(["mlserver", "triton", "infinity"], ">=3.11,<3.13") | {"gensim": ">=3.11,<3.14"}


def programs_of(peer: str, device: str = "cpu") -> Path:
    """The environment's `bin`, installed on first use."""
    runtime = "onnxruntime-gpu" if device == "cuda" else "onnxruntime"
    packages = _LIBRARIES.get(peer) or [*PACKAGES[peer], f"{runtime}=={version(runtime)}", "orjson"]
    return _installed(FOLDER / f"{peer}-{device}", packages, _PYTHONS.get(peer))


def programs_at(commit: str, device: str) -> Path:
    """The `bin` of an environment with Ranvier as it was at that commit, and today's versions of its libraries."""
    packages = [f"ranvier[{device}] @ git+{ROOT.as_uri()}@{commit}", f"--override={ROOT / 'constraints.txt'}"]
    return _installed(FOLDER / f"ranvier-{commit}-{device}", packages)


def _installed(folder: Path, packages: list[str], older_python: str | None = None) -> Path:
    python, record = folder / "bin" / "python", folder / "installed.txt"
    if not record.exists() or record.read_text() != "\n".join(packages):
        wanted = older_python or TOOLS / "python"
        subprocess.run([TOOLS / "uv", "venv", "--quiet", "--clear", "--python", wanted, folder], check=True)
        subprocess.run(
            [TOOLS / "uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *packages], check=True
        )
        if packages == PACKAGES["spacy"]:
            _fetch_spacy_model(folder)
        record.write_text("\n".join(packages))
    return python.parent


def _fetch_spacy_model(folder: Path) -> None:
    """It is not on PyPI."""
    from_conda = [
        "create",
        "-qy",
        "--no-deps",
        "-p",
        str(folder / "model"),
        "-c",
        "conda-forge",
        "spacy-model-en_core_web_sm",
    ]
    from_spacy = [str(folder / "bin" / "python"), "-m", "spacy", "download", "en_core_web_sm"]
    subprocess.run(["micromamba", *from_conda] if shutil.which("micromamba") else from_spacy, check=True)
