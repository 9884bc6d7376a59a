"""`manifest.json`: what a model is for and where it came from. Training writes it and serving reads it."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ranvier.errors import SetupError, describe
from ranvier.files import read_text

BINS = 20  # of every histogram, so that workers can add their counts; most features use about half


_SHARE = re.compile("accuracy|calibration|confidence|F1|recall|right|share|variety")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class DataSource(Record):
    name: str
    licence: str
    credit: str


class Score(Record):
    metric: str
    data: str
    value: float
    command: str

    def __str__(self) -> str:
        """As it is usually quoted. Shares and BLEU are stored from 0 to 1."""
        if self.metric == "BLEU":
            return f"BLEU {100 * self.value:.1f}"
        form = ".2%" if _SHARE.search(self.metric) else ".3f" if abs(self.value) >= 0.1 else ".4f"
        return f"{self.metric} {self.value:{form}}"


class Sample(Record):
    """Tensors, as nested lists, that a version must reproduce before it takes traffic."""

    inputs: dict[str, Any]
    outputs: dict[str, Any]
    tolerance: float = 1e-3


class Histogram(Record):
    """Of one feature. After its bins come two more counts: of new categories, and of missing values."""

    edges: list[float] = []  # between the bins of a number
    categories: list[str] | list[float] | None = None  # or else a bin for each of these
    counts: list[int]

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if max(len(self.edges) + 1, len(self.categories or ())) > BINS or len(self.counts) not in (0, BINS + 2):
            raise ValueError(f"expected at most {BINS} bins, and {BINS + 2} counts")
        return self


class Manifest(Record):
    format: Literal[1]
    task: str | None = None  # opens the task's route to the model
    description: str = ""
    labels: list[str] = []
    preparation: str | None = None
    columns: list[str] = []  # what each number of a row means
    emoji_tag: str | None = None  # a tagger gives it to every emoji, which its network then never sees
    no_digit_threshold: float = 0.5
    calibration: list[float] = []  # the weights that make a translator's confidence
    anomaly_threshold: float | None = None
    precision: Literal["float32", "int8"] = "float32"
    precision_reason: str = ""
    rows_independent: bool | None = None  # when set, it replaces the check at load
    scores: list[Score] = []
    data: list[DataSource] = []
    seed: int | None = None
    command: str | None = None
    options: dict[str, Any] = {}
    sha256: dict[str, str] = {}  # by file name
    samples: list[Sample] = []
    baseline: dict[str, Histogram] = {}  # of the training data, by feature


def read_record[AnyRecord: Record](kind: type[AnyRecord], path: Path) -> AnyRecord | None:
    """The JSON file as `kind`, or None where there is no such file."""
    try:
        return kind.model_validate_json(read_text(path))
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise SetupError(f"{path.name}: {describe(error)}") from None
    except (OSError, UnicodeError) as error:
        raise SetupError(f"cannot read {path.name} as UTF-8 text: {error}") from None
