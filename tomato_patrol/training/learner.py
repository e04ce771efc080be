"""A network, and all that changes with it in a step of training."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from tomato_patrol.networks.yolov5 import YoloV5
from tomato_patrol.training.batches import Batch
from tomato_patrol.training.loss import DetectionLoss
from tomato_patrol.training.pupil import Pupil
from tomato_patrol.training.recipe import Recipe
from tomato_patrol.training.team import Team

FINAL_RATE_SHARE = 0.01
MAX_GRADIENT_NORM = 10.0


class Learner:
    def __init__(
        self, network: YoloV5, classes: tuple[str, ...], recipe: Recipe, team: Team
    ) -> None:
        self.device = team.device
        self._recipe = recipe
        self._network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self._network).eval().requires_grad_(False)
        self._loss = DetectionLoss(recipe, classes, network.head.anchors_wh).to(self.device)
        self._network.train()
        for layers in [network.backbone.stem, *network.backbone.stages][: recipe.frozen_stages]:
            layers.eval().requires_grad_(False)
        self._pupil = Pupil(network, taught=recipe.teacher is not None).to(self.device)
        self._optimizer = torch.optim.AdamW(_parameter_groups(self._pupil, recipe), fused=True)
        self._bfloat16 = _has_bfloat16(self.device)
        if self.device.type == "cpu":
            _keep_depthwise_in_float32(network)
        self._forward = team.share(self._pupil)

    def step(self, batch: Batch, number: int, progress: float) -> Tensor:
        """Learns from one batch. The loss stays on the device: reading it would stall a GPU."""
        batch = batch.to(self.device)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak_rate"] * self._rate_share(progress)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            logits, disagreement = self._forward(batch.pictures, batch.lessons)
        loss: Tensor = self._loss(logits, batch) + self._recipe.teacher_weight * disagreement
        self._optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._pupil.parameters(), MAX_GRADIENT_NORM)
        self._optimizer.step()
        decay = min(self._recipe.average_decay, (1 + number) / (10 + number))
        get_ema_multi_avg_fn(decay)(_floats(self.average), _floats(self._network), number)
        return loss.detach()

    def is_finite(self) -> bool:
        return all(bool(tensor.isfinite().all()) for tensor in _floats(self._network))

    def state(self) -> dict[str, dict[str, Tensor]]:
        moments = {
            f"{index}.{name}": tensor
            for index, state in self._optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        modules = {part: module.state_dict() for part, module in self._modules().items()}
        return {**modules, "optimizer": moments}

    def restore(self, parts: dict[str, dict[str, Tensor]]) -> None:
        for part, module in self._modules().items():
            module.load_state_dict(parts.get(part, {}))
        parameters = [each for group in self._optimizer.param_groups for each in group["params"]]
        for key, tensor in parts["optimizer"].items():
            index, name = key.split(".")
            parameter = parameters[int(index)]
            # The fused step needs each moment laid out in memory as its parameter is.
            moment = torch.empty_like(parameter).copy_(tensor) if tensor.ndim else tensor
            self._optimizer.state[parameter][name] = moment.to(self.device)

    def _modules(self) -> dict[str, nn.Module]:
        return {
            "network": self._network,
            "average": self.average,
            "loss": self._loss,
            "probe": self._pupil.probe,
        }

    def _rate_share(self, progress: float) -> float:
        warmup = self._recipe.warmup_share
        if progress < warmup:
            return max(progress / warmup, FINAL_RATE_SHARE)
        cosine = (1 + math.cos(math.pi * (progress - warmup) / (1 - warmup))) / 2
        return FINAL_RATE_SHARE + (1 - FINAL_RATE_SHARE) * cosine


def _parameter_groups(pupil: Pupil, recipe: Recipe) -> list[dict[str, object]]:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in pupil.named_parameters():
        factor = recipe.backbone_rate_factor if name.startswith("network.backbone.") else 1.0
        decay = recipe.weight_decay if parameter.ndim > 1 else 0.0
        groups.setdefault((recipe.learning_rate * factor, decay), []).append(parameter)
    return [
        {"params": parameters, "peak_rate": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]


def _floats(network: nn.Module) -> list[Tensor]:
    return [
        each for each in (*network.parameters(), *network.buffers()) if each.is_floating_point()
    ]


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, that is: emulated, it is far slower than FP32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _keep_depthwise_in_float32(network: nn.Module) -> None:
    """A CPU's BF16 gradients of strided and 5x5 depthwise layers are up to 20 times slower."""
    for layer in network.modules():
        if not isinstance(layer, nn.Conv2d) or layer.groups == 1 or not layer.weight.requires_grad:
            continue
        if (layer.stride, layer.kernel_size) != ((1, 1), (3, 3)):
            layer.forward = torch.autocast("cpu", enabled=False)(layer.forward)  # type: ignore[method-assign]
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
