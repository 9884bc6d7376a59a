"""`routing.json`: whether a model is loaded, and how its traffic is split between versions."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from ranvier.files import write_atomically
from ranvier.manifest import Record

type Version = Annotated[str, StringConstraints(pattern=r"^(0|[1-9][0-9]{0,17})$")]
type Share = Annotated[float, Field(ge=0, le=1e6)]


class Canary(Record):
    """The version need not exist yet. The rest of the traffic goes to the newest one before it."""

    model_config = Record.model_config | {"coerce_numbers_to_str": True}

    version: Version
    percent: Annotated[float, Field(gt=0, lt=100)] = 10


class Routing(Record):
    model_config = Record.model_config | {"coerce_numbers_to_str": True}

    format: Literal[1] = 1
    loaded: bool = Field(default=True, description="Whether the model is served at all.")
    traffic: dict[Version, Share] = Field(
        default={}, description="Shares by version; when empty, the highest has it all."
    )
    shadow: Version | None = Field(default=None, description="A version that also gets each request, to be compared.")
    canary: Canary | None = Field(default=None, description="In place of traffic: a small share for a new version.")

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        if self.traffic and not sum(self.traffic.values()):
            raise ValueError("traffic must give some version a share above 0")
        if self.traffic and self.canary:
            raise ValueError("give either traffic or canary")
        return self

    @property
    def versions(self) -> set[int]:
        return {int(version) for version in (*self.traffic, self.shadow) if version is not None}

    def names_for_traffic(self, version: str) -> bool:
        return bool(self.traffic.get(version) or (self.canary and self.canary.version == version))

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(exclude_none=True).encode() + b"\n", durable=True)
