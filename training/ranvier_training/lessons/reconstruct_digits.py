"""Teaches an autoencoder to rebuild digit images."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from ranvier.manifest import Manifest
from ranvier_training.fit import Batch, GradientDescent, Run, Schedule, fit, predict
from ranvier_training.lessons.digit_data import in_batches, load_digits
from ranvier_training.lessons.trained import Trained
from ranvier_training.networks.autoencoder import Autoencoder, AutoencoderOptions

FALSE_ALARM_RATE = 0.005  # the share of held-out digits that the threshold calls anomalous


@dataclass(frozen=True)
class ReconstructDigits:
    description: str = field(repr=False)
    network: AutoencoderOptions
    schedule: Schedule

    def train(self, run: Run) -> Trained:
        # Serving leaves an image in MNIST's form untouched, so that its reconstruction lines up with it.
        data = load_digits(with_scans=True, prepare_mnist=lambda image: image)
        pixels, held_out = data.train[0], data.validation[0]
        torch.manual_seed(run.seed)
        network = self.network.build().to(run.device)

        def draw_epoch() -> list[Batch]:
            return in_batches((pixels, pixels), self.schedule.batch_size, shuffle=True)

        def errors() -> Tensor:
            (logits,) = predict(network, [held_out])
            return (logits.sigmoid() - held_out).square().mean(dim=1)

        # Unlike squared error, cross-entropy keeps its gradient where the sigmoid saturates.
        learner = GradientDescent(network, nn.BCEWithLogitsLoss(), self.schedule)
        fit(network, learner, draw_epoch, lambda: -errors().mean().item(), self.schedule, run, run.checkpoint(self))
        return Trained(
            Reconstruction(network),
            input_name="pixels",
            output_names=("reconstruction", "code"),
            validation=in_batches((held_out, held_out), 500),
            manifest=Manifest(
                format=1,
                task="reconstruct-digits",
                description=self.description,
                preparation="mnist-28x28",
                anomaly_threshold=errors().quantile(1 - FALSE_ALARM_RATE).item(),
                data=data.sources,
            ),
        )


class Reconstruction(nn.Module):
    def __init__(self, network: Autoencoder) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        code = self.network.encode(pixels)
        return self.network.decode(code).sigmoid(), code
