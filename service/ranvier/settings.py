"""Every server option. Each is also read from the environment, as RANVIER_<OPTION>."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FilePath,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ranvier.errors import SetupError, describe
from ranvier.system import nvidia_devices

MIB = 1 << 20
type Device = Literal["auto", "cpu", "cuda"]
type Port = Annotated[int, Field(ge=1, le=65535)]


def _split_on_commas(value: object) -> object:
    if not isinstance(value, str):
        return value
    items = [item.strip() for item in value.split(",") if item.strip()]
    if not items:
        raise ValueError("is set, but lists nothing")
    return items


_Listed = BeforeValidator(_split_on_commas)


def _check_trace_exporter() -> None:
    """Spans sent in another protocol than the collector expects would be lost without a word."""
    specific = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
    protocol = specific if os.environ.get(specific) else "OTEL_EXPORTER_OTLP_PROTOCOL"
    for name, spoken in ((protocol, "http/protobuf"), ("OTEL_TRACES_EXPORTER", "otlp")):
        if (asked := os.environ.get(name, "").strip().lower()) not in ("", spoken):
            raise ValueError(f"{name} is '{asked}', but traces are sent only as '{spoken}'")


def bundled_models() -> Path:
    """Inside the package once installed from a wheel; at the top of a checkout otherwise."""
    package = Path(__file__).parent
    return next(filter(Path.is_dir, [package / "exported_models"]), package.parents[1] / "exported_models")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RANVIER_", env_ignore_empty=True, frozen=True)

    models: Annotated[list[Path], NoDecode, _Listed] = Field(default_factory=lambda: [bundled_models()])
    model_name: str | None = Field(default=None, pattern=r"^[^/]+$")
    strict_readiness: bool = False
    keep_versions: PositiveInt = 3
    poll_seconds: PositiveFloat = 0.25

    host: str = "127.0.0.1"
    port: Port = 3000
    grpc_port: Port | None = None
    workers: PositiveInt | None = None
    threads: PositiveInt | None = None
    device: Device = "auto"
    tf32: bool = False
    max_batch_rows: PositiveInt | None = None

    api_keys: Annotated[list[str], NoDecode, _Listed] = Field(default=[], repr=False)
    api_keys_file: FilePath | None = None
    admin_key: str | None = Field(default=None, repr=False)
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    cors_origins: Annotated[list[str], NoDecode, _Listed] = []

    max_body_bytes: PositiveInt = 64 * MIB
    max_header_bytes: PositiveInt = 64 * 1024
    max_json_numbers: PositiveInt = 2_000_000
    max_image_pixels: PositiveInt = 120_000_000
    max_pages: PositiveInt = 50
    max_inputs: PositiveInt = 10_000
    max_characters: PositiveInt = 1_000_000
    max_translated_characters: PositiveInt = 100_000  # about what one core translates well within the deadline
    max_buffered_bytes: PositiveInt = 512 * MIB
    max_run_bytes: PositiveInt = 512 * MIB
    max_queue: PositiveInt = 4096
    max_wait_seconds: PositiveFloat = 2
    idle_seconds: PositiveFloat = 75  # longer than most load balancers keep a connection, so that it is they who close
    stall_seconds: PositiveFloat = 30
    deadline_seconds: PositiveFloat = 60
    trial_seconds: PositiveFloat = 30
    unresponsive_seconds: PositiveInt = 20
    drain_seconds: NonNegativeFloat = 1

    log_format: Literal["text", "json"] = "text"
    access_log: bool = False
    traces: bool = False

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("tls_certificate and tls_key must be set together")
        if self.port == self.grpc_port:
            raise ValueError("grpc_port must differ from port")
        if self.admin_key in self.api_keys:
            raise ValueError("admin_key must not be one of api_keys")
        if self.max_buffered_bytes < self.max_body_bytes:
            raise ValueError("max_buffered_bytes must be at least max_body_bytes")
        if self.traces:
            _check_trace_exporter()
        return self

    @property
    def worker_count(self) -> int:
        """One for each GPU in use, or else for each share of the cores."""
        gpus = gpu_count() if self.device != "cpu" else 0
        return self.workers or gpus or max(1, min(core_count() // (self.threads or 1), 8))

    @property
    def threads_per_worker(self) -> int:
        return self.threads or max(1, core_count() // self.worker_count)


def load_settings(**given: Any) -> Settings:
    """Options that are given and not None take precedence over the environment."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise SetupError(f"bad setting: {describe(error)}") from None


def core_count() -> int:
    """What the CPU affinity and the container's quota allow."""
    from loky import cpu_count

    count: int = cpu_count()
    return count


def gpu_count() -> int:
    """The GPUs that the installed ONNX Runtime could use, without paying for its import."""
    from importlib.metadata import distributions

    if not any(distributions(name="onnxruntime-gpu")):
        return 0
    present = nvidia_devices()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return present if visible is None else min(present, len(list(filter(None, visible.split(",")))))
