"""A training run: its schedule, validation and checkpoints."""

import itertools
import math
import os
import time
from pathlib import Path

import torch
from rich.progress import Progress, TimeElapsedColumn
from torch.utils.data import DataLoader

from tomato_patrol.errors import PatrolError
from tomato_patrol.evaluation import scoring
from tomato_patrol.inference.backends.cuda import TorchBackend
from tomato_patrol.inference.card import ModelCard, ModelIdentity
from tomato_patrol.inference.detector import Detector
from tomato_patrol.networks.yolov5 import Architecture, YoloV5
from tomato_patrol.training.batches import Batch, Batches
from tomato_patrol.training.checkpoint import Checkpoint
from tomato_patrol.training.learner import Learner
from tomato_patrol.training.lessons import Lessons
from tomato_patrol.training.recipe import Recipe
from tomato_patrol.training.sources import TrainingData
from tomato_patrol.training.team import Team
from tomato_patrol.training.thresholds import choose_thresholds
from tomato_patrol.training.transfer import transfer

CHECKPOINT_PERIOD_S = 60.0
STEPS_BETWEEN_READINGS = 10
VALIDATIONS = 8
UNTUNED_THRESHOLD = 0.4


class TrainingRun:
    def __init__(self, data: TrainingData, recipe: Recipe, path: Path, start: Path | None) -> None:
        """`path` is where the checkpoint goes; `start` is a model or checkpoint to fine-tune."""
        self._data, self._recipe, self._path = data, recipe, path
        self.team = Team()
        classes = data.train.classes
        torch.manual_seed(recipe.seed)
        network = YoloV5(Architecture.named(recipe.architecture), len(classes))
        if start:
            transfer(start, network, classes)
        self._batches = Batches(data, recipe, network.head.anchors_wh.numpy(), self._lessons())
        self._learner = Learner(network, classes, recipe, self.team)
        self._card = ModelCard(
            architecture=recipe.architecture,
            thresholds=dict.fromkeys(classes, UNTUNED_THRESHOLD),
            input_wh=recipe.input_wh,
            coarsest_pixel_m=recipe.coarsest_pixel_m,
        )
        self._steps = 0
        self._elapsed_s = 0.0

    def _lessons(self) -> Lessons | None:
        if self._recipe.teacher is None:
            return None
        photos = [example.path for example in self._data.photos]
        with self.team.leader_first():
            return Lessons.of(self._recipe.teacher, photos, self._path.parent, self.team.device)

    def resume(self) -> None:
        checkpoint = Checkpoint.load(self._path)
        if Recipe.model_validate_json(checkpoint.notes["recipe"]) != self._recipe:
            raise PatrolError(
                f"{self._path}: was trained with other settings; repeat those to resume"
            )
        if checkpoint.card.classes != self._card.classes:
            raise PatrolError(f"{self._path}: was trained on other classes")
        self._learner.restore(checkpoint.parts)
        self._card = checkpoint.card
        self._steps = int(checkpoint.notes["steps"])
        self._elapsed_s = float(checkpoint.notes["elapsed_s"])

    def finish(self) -> None:
        began = time.monotonic() - self._elapsed_s
        saved_s, losses = self._elapsed_s, []
        columns = (*Progress.get_default_columns(), TimeElapsedColumn())
        with Progress(*columns, disable=not self.team.leads) as bar:
            task = bar.add_task("training", total=1.0)
            for batch in self._loader():
                before = self._progress
                if before >= 1:
                    break
                losses.append(self._learner.step(batch, self._steps, before))
                self._steps += 1
                self._elapsed_s = self.team.leaders(time.monotonic() - began)
                if len(losses) == STEPS_BETWEEN_READINGS:
                    reading = self._describe(float(torch.stack(losses).mean()))
                    bar.update(task, completed=self._progress, description=reading)
                    losses.clear()
                if self._is_time_to_validate(before):
                    self._save(validate_into=bar)
                elif self._elapsed_s - saved_s > CHECKPOINT_PERIOD_S:
                    self._save()
                    saved_s = self._elapsed_s
            bar.update(task, completed=1.0)
            self._save(validate_into=bar)

    @property
    def _progress(self) -> float:
        recipe = self._recipe
        if recipe.minutes:
            return min(self._elapsed_s / (60 * recipe.minutes), 1.0)
        steps_per_epoch = math.ceil(len(self._data.train.examples) / self._scenes_per_step)
        return self._steps / (recipe.epochs * steps_per_epoch)

    @property
    def _scenes_per_step(self) -> int:
        return self._recipe.batch_size * self.team.size

    def _is_time_to_validate(self, before: float) -> bool:
        return int(before * VALIDATIONS) < int(self._progress * VALIDATIONS) < VALIDATIONS

    def _loader(self) -> DataLoader[Batch]:
        on_gpu = self._learner.device.type == "cuda"
        return DataLoader(
            self._batches,
            batch_size=None,
            sampler=itertools.count(self._steps * self.team.size + self.team.rank, self.team.size),
            # On a CPU, workers would only take cores from the network.
            num_workers=min(len(os.sched_getaffinity(0)) - 1, 12) if on_gpu else 0,
            pin_memory=on_gpu,
        )

    def _describe(self, loss: float) -> str:
        self._require(math.isfinite(loss))
        scenes = self._steps * self._scenes_per_step
        return f"loss {loss:.3f}, {scenes:,} scenes, {scenes / self._elapsed_s:.0f} a second"

    def _require(self, finite: bool) -> None:
        if not finite:
            kept = (
                f"{self._path} is the last good checkpoint"
                if self._path.exists()
                else "nothing was saved"
            )
            raise PatrolError(
                f"the loss is not finite by step {self._steps}; try a lower learning_rate; {kept}"
            )

    def _save(self, validate_into: Progress | None = None) -> None:
        self._require(self._learner.is_finite())
        if not self.team.leads:
            return
        if validate_into:
            validate_into.print(self._validate(), highlight=False, markup=False)
        notes = {
            "recipe": self._recipe.model_dump_json(),
            "steps": str(self._steps),
            "elapsed_s": str(self._elapsed_s),
        }
        Checkpoint(self._card, self._learner.state(), notes).save(self._path)

    def _validate(self) -> str:
        backend = TorchBackend(self._learner.average)
        lowest = dict.fromkeys(self._card.classes, scoring.RANKING_MIN_SCORE)
        ranking = self._card.model_copy(update={"thresholds": lowest})
        identity = ModelIdentity(name="in training", card=ranking)
        detector = Detector(identity, backend, tile=self._recipe.scenes.tile > 0)
        attempts = scoring.attempt_all(detector, self._data.val)
        thresholds = choose_thresholds(attempts, self._card.classes)
        self._card = self._card.model_copy(update={"thresholds": thresholds})
        means = {
            setting: scoring.mean_precision(precisions.values())
            for setting, group in scoring.by_setting(attempts).items()
            if (precisions := scoring.average_precisions(group))
        }
        scores = ", ".join(f"{name} {m.ap50:.1f} / {m.ap50_95:.1f}" for name, m in means.items())
        return f"{self._progress:4.0%}  val mAP50 / mAP50:95: {scores}"
