"""What `bentoml build` in a clone serves. BentoML looks for a service only at the top of a Bento's source."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "service"))

from ranvier.bento import Ranvier

__all__ = ["Ranvier"]
