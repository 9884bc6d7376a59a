"""Teaches an autoencoder to rebuild digit images."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from ranvier.manifest import Manifest
from ranvier_training.descent import GradientDescent
from ranvier_training.fit import Batch, Run, Schedule, fit, in_batches, predict
from ranvier_training.networks.autoencoder import Autoencoder, AutoencoderOptions
from ranvier_training.networks.conv_autoencoder import ConvAutoencoderOptions
from ranvier_training.trainers.digit_data import load_digits, load_own_images
from ranvier_training.trainers.trained import Serving, Trained
from ranvier_training.weights import start_from

FALSE_ALARM_RATE = 0.005  # the share of held-out digits that the threshold calls anomalous


@dataclass(frozen=True)
class ReconstructDigits:
    description: str = field(repr=False)
    network: AutoencoderOptions | ConvAutoencoderOptions
    schedule: Schedule
    noise: NonNegativeFloat = 0.0  # to learn denoising: the greatest spread of the Gaussian noise on an input

    def for_run(self, run: Run) -> Self:
        return replace(self, schedule=replace(self.schedule, batch_size=32)) if run.data else self

    def train(self, run: Run) -> Trained:
        if run.data:
            data = load_own_images(run.data, need_labels=False)
        else:  # serving leaves an image in MNIST's form untouched, so that its reconstruction lines up with it
            data = load_digits(with_scans=True, prepare_mnist=lambda image: image)
        pixels, held_out = data.train[0].to(run.device), data.validation[0]
        torch.manual_seed(run.seed)
        network = self.network.build().to(run.device)
        start_from(network, run.start_from)

        def draw_epoch() -> list[Batch]:
            spread = self.noise * (1.3 * torch.rand_like(pixels[:, :1]) - 0.3).clamp(min=0)  # some stay clean
            noisy = (pixels + spread * torch.randn_like(pixels)).clamp(0, 1) if self.noise else pixels
            return in_batches((noisy, pixels), self.schedule.batch_size, shuffle=self.schedule.shuffle)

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


class Reconstruction(Serving):
    network: Autoencoder

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        code = self.network.encode(pixels)
        return self.network.decode(code).sigmoid(), code
