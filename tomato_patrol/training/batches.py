"""The stream of training batches. Each follows from its number alone, so a run resumes exactly."""

import itertools
import os
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from tomato_patrol.networks.head import ANCHORS_PER_CELL, STRIDES
from tomato_patrol.training.assignment import assign_anchors
from tomato_patrol.training.composer import Composer
from tomato_patrol.training.lessons import Lessons
from tomato_patrol.training.scenes import Scene
from tomato_patrol.training.team import Team

BatchT = TypeVar("BatchT")


class Batch(NamedTuple):
    pictures: Tensor  # scenes x height x width x RGB
    knowledge: Tensor  # scenes x anchors
    lessons: Tensor  # scenes x rows x columns x the teacher's channels; empty without one
    # One entry for each anchor that must find a box:
    scene_ids: Tensor
    anchor_ids: Tensor
    xyxy: Tensor
    class_ids: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


class Batches(Dataset[Batch]):
    def __init__(
        self, composer: Composer, anchors_wh: np.ndarray, lessons: Lessons | None = None
    ) -> None:
        self._composer, self._anchors_wh, self._lessons = composer, anchors_wh, lessons
        self._class_ids = {label: index for index, label in enumerate(composer.classes)}

    def __getitem__(self, number: int) -> Batch:
        pictures, scenes = self._composer.batch(number)
        knowledge = [_at_anchors(scene.knowledge) for scene in scenes]
        targets = [self._targets(index, scene) for index, scene in enumerate(scenes)]
        columns = [np.concatenate(column) for column in zip(*targets, strict=True)]
        origins = np.stack([scene.origins for scene in scenes])
        lessons = self._lessons.at(origins) if self._lessons else torch.empty(0)
        return Batch(*map(torch.as_tensor, [pictures, np.stack(knowledge), lessons, *columns]))

    def _targets(self, index: int, scene: Scene) -> list[np.ndarray]:
        anchor_ids, box_ids = assign_anchors(scene.xyxy, self._anchors_wh, scene.size)
        class_ids = np.array([self._class_ids[label] for label in scene.labels], int)
        scene_ids = np.full(len(anchor_ids), index)
        return [scene_ids, anchor_ids, scene.xyxy[box_ids].astype(np.float32), class_ids[box_ids]]


def stream(batches: Dataset[BatchT], steps_done: int, team: Team) -> DataLoader[BatchT]:
    """This member's batches, without end."""
    on_gpu = team.device.type == "cuda"
    return DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(steps_done * team.size + team.rank, team.size),
        # On a CPU, workers would only take cores from the network.
        num_workers=min(len(os.sched_getaffinity(0)) - 1, 12) if on_gpu else 0,
        pin_memory=on_gpu,
    )


def _at_anchors(pixels: np.ndarray) -> np.ndarray:
    cells = [pixels[stride // 2 :: stride, stride // 2 :: stride].ravel() for stride in STRIDES]
    return np.concatenate(cells).repeat(ANCHORS_PER_CELL)
