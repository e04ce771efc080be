"""The verb that scores a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tomato_patrol.cli.datasets import Rename
from tomato_patrol.cli.options import Tile


def evaluate(
    model: Annotated[Path, Argument(help="Model file, as `train` and `export` write.")],
    dataset: Annotated[Path, Argument(help="YOLO, COCO or VOC data set.")],
    split: Annotated[str, Option(help="Choose on val; keep test for what you publish.")] = "val",
    rename: Rename = None,
    tile: Tile = False,
) -> None:
    """Score a model on labelled photos: COCO's AP for each class and setting."""
    from rich import print
    from rich.progress import track

    from tomato_patrol.datasets.reading import read_dataset
    from tomato_patrol.datasets.renaming import Renames
    from tomato_patrol.inference.loading import load_detector, load_model
    from tomato_patrol.inference.options import DetectorOptions
    from tomato_patrol.tables import table
    from tomato_patrol.training import scoring

    options = DetectorOptions(model=str(model), min_score=scoring.RANKING_MIN_SCORE, tile=tile)
    detector = load_detector(load_model(options), options)
    labelled = Renames.parse(rename).apply(read_dataset(dataset, split))
    examples = track(labelled.examples, "detecting", transient=True)
    for setting, attempts in scoring.by_setting(scoring.attempt_all(detector, examples)).items():
        precisions = scoring.average_precisions(attempts)
        named = [*precisions.items(), ("mean", scoring.mean_precision(precisions.values()))]
        rows = [(label, f"{each.ap50:.1f}", f"{each.ap50_95:.1f}") for label, each in named]
        print(table(f"{setting}: {len(attempts)} photos", ["class", "AP50", "AP50:95"], rows))
