"""The stream of training batches. Each follows from its number alone, so a run resumes exactly."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from tomato_patrol.datasets.examples import Example
from tomato_patrol.networks.head import ANCHORS_PER_CELL, STRIDES
from tomato_patrol.photos import read_photo
from tomato_patrol.training.assignment import assign_anchors
from tomato_patrol.training.lessons import Lessons
from tomato_patrol.training.lighting import disturb
from tomato_patrol.training.recipe import Recipe
from tomato_patrol.training.scenes import (
    Photo,
    Scene,
    paint_collage,
    paint_mosaic,
    paint_single,
    paint_tile,
    paint_transplant,
)
from tomato_patrol.training.sources import TrainingData

BATCHES_AT_ONE_SIZE = 10
CACHE_BYTES = 2 << 30  # of decoded photos in each loader; the rest stream from disk
LEAVES_IN_A_CROWD = 14
MAX_PASTED_LEAVES = 7
TRANSPLANT_SHARE = 0.4
MAX_RARITY_BOOST = 2.0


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


@dataclass(frozen=True)
class _Pool:
    examples: list[Example]
    cumulative_weights: np.ndarray

    @classmethod
    def of(cls, examples: list[Example], recipe: Recipe) -> "_Pool":
        """Within a setting, a photo of a rare class is drawn more often."""
        photos = Counter((each.setting, label) for each in examples for label in set(each.labels))
        commonest = {setting: count for (setting, _), count in reversed(photos.most_common())}
        weights = []
        for each in examples:
            rarities = (
                commonest[each.setting] / photos[each.setting, name] for name in each.labels
            )
            boost = min(math.sqrt(max(rarities, default=1)), MAX_RARITY_BOOST)
            weights.append(boost * recipe.setting_weights.get(each.setting, 1.0))
        return cls(examples, np.cumsum(weights))

    def draw(self, rng: np.random.Generator) -> Example:
        ticket = rng.uniform(0, self.cumulative_weights[-1])
        return self.examples[np.searchsorted(self.cumulative_weights, ticket)]


class Batches(Dataset[Batch]):
    def __init__(
        self,
        data: TrainingData,
        recipe: Recipe,
        anchors_wh: np.ndarray,
        lessons: Lessons | None = None,
    ) -> None:
        split, self._recipe, self._lessons = data.train, recipe, lessons
        self._numbers = {example: number for number, example in enumerate(data.photos)}
        self._anchors_wh = anchors_wh
        self._class_ids = {label: index for index, label in enumerate(split.classes)}
        boxed = [example for example in split.examples if example.labels]
        healthy = [example for example in split.examples if not example.is_diseased]
        self._all = _Pool.of(list(split.examples), recipe)
        self._boxed = _Pool.of(boxed, recipe)
        self._healthy = _Pool.of([e for e in healthy if e.labels] or boxed, recipe)
        self._backdrops = [_Pool.of(healthy or boxed, recipe)]
        if data.backgrounds:
            self._backdrops += [_Pool.of(data.backgrounds, recipe)] * 2
        self._cache: dict[Example, Photo] = {}
        self._cached_bytes = 0

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self._recipe.seed, number])
        size = self._scene_size(number)
        scenes = [self.compose(size, rng) for _ in range(self._recipe.batch_size)]
        pictures = [
            cv2.cvtColor(disturb(scene.picture, rng), cv2.COLOR_BGR2RGB) for scene in scenes
        ]
        knowledge = [_at_anchors(scene.knowledge) for scene in scenes]
        targets = [self._targets(index, scene) for index, scene in enumerate(scenes)]
        columns = [np.concatenate(column) for column in zip(*targets, strict=True)]
        origins = np.stack([scene.origins for scene in scenes])
        lessons = self._lessons.at(origins) if self._lessons else torch.empty(0)
        return Batch(
            *map(torch.as_tensor, [np.stack(pictures), np.stack(knowledge), lessons, *columns])
        )

    def _scene_size(self, number: int) -> int:
        if self._recipe.multi_scale is None:
            return self._recipe.scene_size
        smallest, largest = sorted(self._recipe.multi_scale)
        rng = np.random.default_rng([self._recipe.seed, number // BATCHES_AT_ONE_SIZE, 1])
        return int(rng.choice(range(smallest, largest + 1, STRIDES[-1])))

    def compose(self, size: int, rng: np.random.Generator) -> Scene:
        scene, shares = Scene.blank(size), self._recipe.scenes
        ticket = rng.uniform(0, shares.single + shares.mosaic + shares.tile + shares.collage)
        if ticket < shares.single:
            photo = self._draw(self._all, rng)
            if photo.outline is not None and rng.random() < TRANSPLANT_SHARE:
                paint_transplant(scene, self._backdrop(rng), photo, rng)
            else:
                paint_single(scene, photo, rng)
        elif ticket < shares.single + shares.mosaic:
            paint_mosaic(scene, [self._draw(self._all, rng) for _ in range(4)], rng)
        elif ticket < shares.single + shares.mosaic + shares.tile:
            paint_tile(scene, self._draw(self._all, rng), rng)
        else:
            # A crop is mostly healthy, which the photos that people take of it are not.
            crowd_size = LEAVES_IN_A_CROWD if rng.random() < 0.3 else rng.integers(3)
            crowd = [self._draw(self._healthy, rng) for _ in range(crowd_size)]
            leaves = [
                self._draw(self._boxed, rng) for _ in range(rng.integers(MAX_PASTED_LEAVES + 1))
            ]
            paint_collage(scene, self._backdrop(rng), crowd, leaves, rng)
        return scene

    def _backdrop(self, rng: np.random.Generator) -> Photo:
        return self._draw(self._backdrops[rng.integers(len(self._backdrops))], rng)

    def _draw(self, pool: _Pool, rng: np.random.Generator) -> Photo:
        example = pool.draw(rng)
        if example in self._cache:
            return self._cache[example]
        photo = Photo.of(self._numbers[example], example, read_photo(example.path))
        if self._cached_bytes < CACHE_BYTES:
            self._cache[example] = photo
            self._cached_bytes += photo.picture.nbytes
        return photo

    def _targets(self, index: int, scene: Scene) -> list[np.ndarray]:
        anchor_ids, box_ids = assign_anchors(scene.xyxy, self._anchors_wh, scene.size)
        class_ids = np.array([self._class_ids[label] for label in scene.labels], int)
        scene_ids = np.full(len(anchor_ids), index)
        return [scene_ids, anchor_ids, scene.xyxy[box_ids].astype(np.float32), class_ids[box_ids]]


def _at_anchors(pixels: np.ndarray) -> np.ndarray:
    cells = [pixels[stride // 2 :: stride, stride // 2 :: stride].ravel() for stride in STRIDES]
    return np.concatenate(cells).repeat(ANCHORS_PER_CELL)
