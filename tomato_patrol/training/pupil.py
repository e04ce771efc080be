"""A network in training, with the probe that compares its backbone to the teacher."""

from torch import Tensor, nn

from tomato_patrol.networks.yolov5 import YoloV5
from tomato_patrol.training.lessons import CHANNELS


class Pupil(nn.Module):
    def __init__(self, network: YoloV5, taught: bool) -> None:
        super().__init__()
        self.network = network
        # Linear, so that the backbone itself must hold what the teacher sees.
        widths = network.backbone.channels[1:] if taught else []
        self.probe = nn.ModuleList(nn.Conv2d(width, CHANNELS, 1) for width in widths)

    def forward(self, pictures: Tensor, lessons: Tensor) -> tuple[list[Tensor], Tensor | float]:
        """The head's logits, and the mean cosine distance from the teacher's features."""
        features = self.network.features(pictures)
        logits = self.network.logits(features)
        if not self.probe:
            return logits, 0.0
        fine, coarse = (layer(each) for layer, each in zip(self.probe, features[1:], strict=True))
        guess = fine + nn.functional.interpolate(coarse, scale_factor=2, mode="bilinear")
        directions = nn.functional.normalize(guess.float().permute(0, 2, 3, 1), dim=-1)
        return logits, (lessons.norm(dim=-1) - (directions * lessons).sum(-1)).mean()
