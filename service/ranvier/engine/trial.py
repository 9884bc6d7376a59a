"""Loads a model for serving, once all that loading does has been tried in a process of its own."""

from ranvier.isolation import Isolator
from ranvier.runtime.examination import Findings
from ranvier.runtime.model import Model, ModelFiles, load_model
from ranvier.runtime.session import Hardware
from ranvier.settings import Settings, bundled_models

BYTES_A_SECOND = 5e6  # a larger model gets that much longer


def load_after_trial(isolator: Isolator, settings: Settings, hardware: Hardware, files: ModelFiles) -> Model:
    """Our own models are tried by our tests, and a second load of each would double the time to start."""
    if files.path.is_relative_to(bundled_models()):
        return load_model(files, hardware)
    seconds = settings.trial_seconds + files.size / BYTES_A_SECOND
    return load_model(files, hardware, isolator.call(seconds, _try, settings, hardware, files))


def _try(settings: Settings, hardware: Hardware, files: ModelFiles) -> Findings:
    model = load_model(files, hardware)
    if model.estimator.is_recognised or (model.manifest and model.manifest.task):
        from ranvier.tasks import tasks_of  # slow to import, and most models have no task

        tasks_of(model, settings)
    return model.findings
