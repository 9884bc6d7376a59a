"""A network's float weights, kept beside its export so that it can be trained further."""

from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from ranvier.errors import SetupError
from ranvier.manifest import Manifest, read_record

FILE = "weights.safetensors"


def as_file(network: nn.Module) -> dict[str, bytes]:
    return {FILE: save({name: tensor.cpu().contiguous().clone() for name, tensor in network.state_dict().items()})}


def earlier_manifest(version: Path | None) -> Manifest:
    """That of the model which training starts from; an empty one where there is none."""
    return (read_record(Manifest, version / "manifest.json") if version else None) or Manifest(format=1)


def start_from(network: nn.Module, version: Path | None, labels: Sequence[str] = ()) -> None:
    """Copies in the weights of that version's folder. With other labels, the last layer starts afresh."""
    if version is None:
        return
    try:
        given = load_file(version / FILE)
    except (OSError, SafetensorError) as error:
        raise SetupError(f"cannot start from {version}: {error}") from None
    own = network.state_dict()
    fresh = (
        [] if not labels or earlier_manifest(version).labels == list(labels) else list(own)[-2:]
    )  # a weight and a bias
    for name, tensor in own.items():
        if name not in fresh and (name not in given or given[name].shape != tensor.shape):
            raise SetupError(f"cannot start from {version}: its network is of another shape, at '{name}'")
    network.load_state_dict({name: own[name] if name in fresh else given[name] for name in own})
