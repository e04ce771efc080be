"""The photos that a run learns from and is checked on. It never opens a test split."""

from dataclasses import dataclass
from pathlib import Path

from tomato_patrol.datasets.examples import Example, Split, merge_splits
from tomato_patrol.datasets.reading import read_dataset
from tomato_patrol.datasets.renaming import Renames
from tomato_patrol.errors import PatrolError
from tomato_patrol.photos import find_photos


@dataclass(frozen=True)
class TrainingData:
    train: Split
    backgrounds: list[Example]
    val: list[Example]

    @classmethod
    def read(
        cls, datasets: list[Path], background: Path | None, rename: list[str] | None = None
    ) -> "TrainingData":
        renames = Renames.parse(rename)
        splits = {
            split: merge_splits([read_dataset(dataset, split) for dataset in datasets])
            for split in ("train", "val")
        }
        train, val = renames.apply_to_all(splits).values()
        if background is None:
            return cls(train, [], list(val.examples))
        backgrounds = [Example(path) for path in find_photos(background / "train")]
        if not backgrounds:
            raise PatrolError(f"{background / 'train'}: holds no photos")
        healthy_crop = [Example(path) for path in find_photos(background / "val")]
        return cls(train, backgrounds, [*val.examples, *healthy_crop])

    @property
    def photos(self) -> list[Example]:
        """All that scenes are made of."""
        return [*self.train.examples, *self.backgrounds]
