"""Training scenes: photos moved, tiled and pasted together, with their boxes."""

from dataclasses import dataclass, field
from enum import IntEnum

import cv2
import numpy as np

from tomato_patrol.datasets.examples import Example
from tomato_patrol.training.cutouts import leaf_outline

MIN_VISIBLE_SHARE = 0.35
MIN_BOX_PX = 5
COLLAGE_SLOTS = 3  # a side
ORIGIN_STRIDE = 8
NO_PHOTO = -1
Window = tuple[int, int, int, int]  # xyxy in the scene


class Knowledge(IntEnum):
    """What the labels say of a pixel outside every box."""

    LABELLED = 0  # no leaf to report, though labellers miss some
    HEALTHY = 1  # no leaf to report, and certainly no disease
    UNLABELLED = 2  # no disease; healthy leaves were not boxed


@dataclass(frozen=True)
class Photo:
    number: int
    picture: np.ndarray
    xyxy: np.ndarray
    labels: tuple[str, ...]
    knowledge: Knowledge
    outline: np.ndarray | None = None  # of a lone leaf on a plain backdrop

    @classmethod
    def of(cls, number: int, example: Example, picture: np.ndarray) -> "Photo":
        if example.is_diseased:
            knowledge = Knowledge.LABELLED
        else:
            knowledge = Knowledge.HEALTHY if example.labels else Knowledge.UNLABELLED
        xyxy = example.xyxy(picture)
        return cls(number, picture, xyxy, example.labels, knowledge, leaf_outline(picture, xyxy))

    @property
    def size_wh(self) -> np.ndarray:
        return np.array(self.picture.shape[1::-1])


@dataclass
class Scene:
    picture: np.ndarray
    knowledge: np.ndarray
    # For every eighth pixel: its photo's number, and its x and y there as shares of the sides.
    origins: np.ndarray
    xyxy: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    labels: list[str] = field(default_factory=list)

    @classmethod
    def blank(cls, size: int) -> "Scene":
        origins = np.full((size // ORIGIN_STRIDE, size // ORIGIN_STRIDE, 3), float(NO_PHOTO))
        return cls(np.zeros((size, size, 3), np.uint8), np.zeros((size, size), np.uint8), origins)

    @property
    def size(self) -> int:
        return len(self.picture)

    def paint(
        self, photo: Photo, affine: np.ndarray, window: Window, opacity: np.ndarray | None = None
    ) -> None:
        """Draws the part of `photo` that `affine` moves into `window`, over what was there."""
        left, top, right, bottom = window
        area = np.s_[top:bottom, left:right]
        into_window = affine - [[0, 0, left], [0, 0, top]]
        patch = _warp(photo.picture, into_window, (right - left, bottom - top))
        if opacity is not None:
            patch = cv2.blendLinear(patch, self.picture[area], opacity, 1 - opacity)
        self.picture[area] = patch
        self.knowledge[area] = photo.knowledge
        self._note_origins(photo, affine, window, opacity)

        hidden = _areas(_clip(self.xyxy, window)) > (1 - MIN_VISIBLE_SHARE) * _areas(self.xyxy)
        moved = _move_boxes(photo.xyxy, affine)
        clipped = _clip(moved, window)
        visible = _areas(clipped) > MIN_VISIBLE_SHARE * _areas(moved)
        visible &= (clipped[:, 2:] - clipped[:, :2]).min(1) >= MIN_BOX_PX
        kept = np.concatenate([~hidden, visible])
        self.xyxy = np.concatenate([self.xyxy, clipped])[kept]
        labels = [*self.labels, *photo.labels]
        self.labels = [labels[index] for index in np.flatnonzero(kept)]

    def _note_origins(
        self, photo: Photo, affine: np.ndarray, window: Window, opacity: np.ndarray | None
    ) -> None:
        left, top, right, bottom = window
        pixels = np.arange(ORIGIN_STRIDE // 2, self.size, ORIGIN_STRIDE)
        columns, rows = (
            slice(*pixels.searchsorted(span)) for span in ((left, right), (top, bottom))
        )
        x, y = pixels[columns], pixels[rows, None]
        back = cv2.invertAffineTransform(affine) / photo.size_wh[:, None]
        shares = x[:, None] * back[:, 0] + y[..., None] * back[:, 1] + back[:, 2]
        covered = ((shares >= 0) & (shares < 1)).all(-1)
        if opacity is not None:
            covered &= opacity[y - top, x - left] > 0.5
        origins = self.origins[rows, columns]
        origins[covered, 0], origins[covered, 1:] = photo.number, shares[covered]


def paint_single(scene: Scene, photo: Photo, rng: np.random.Generator) -> None:
    scale = scene.size / photo.size_wh.max() * _log_uniform(rng, 0.75, 1.25)
    centre = scene.size * rng.uniform(0.42, 0.58, 2)
    affine = _placement(photo.size_wh / 2, centre, scale, rng)
    scene.paint(photo, affine, (0, 0, scene.size, scene.size))


def paint_tile(scene: Scene, photo: Photo, rng: np.random.Generator) -> None:
    """Small things are sparse, so most tiles are aimed near one."""
    focus = photo.size_wh * rng.uniform(0.1, 0.9, 2)
    if len(photo.xyxy) and rng.random() < 0.7:
        focus = rng.choice(photo.xyxy).reshape(2, 2).mean(0)
    target = scene.size * rng.uniform(0.1, 0.9, 2)
    affine = _placement(focus, target, _log_uniform(rng, 0.8, 1.3), rng)
    scene.paint(photo, affine, (0, 0, scene.size, scene.size))


def paint_transplant(scene: Scene, backdrop: Photo, photo: Photo, rng: np.random.Generator) -> None:
    """A leaf from a plain backdrop, close up in the crop."""
    _fill(scene, backdrop, (0, 0, scene.size, scene.size), _log_uniform(rng, 1.0, 2.0), rng)
    centre = scene.size * rng.uniform(0.35, 0.65, 2)
    _paste_leaf(scene, photo, centre, scene.size * rng.uniform(0.4, 0.85), rng)


def paint_insets(
    scene: Scene, backdrop: Photo, photos: list[Photo], rng: np.random.Generator
) -> None:
    """Up to four whole photos, from far off, in the crop."""
    _fill(scene, backdrop, (0, 0, scene.size, scene.size), _log_uniform(rng, 1.0, 1.5), rng)
    slot = scene.size / 2
    for photo, index in zip(photos, rng.permutation(4), strict=False):
        side = slot * _log_uniform(rng, 0.6, 1.0)
        centre = np.add(divmod(index, 2), 0.5) * slot + (slot - side) * rng.uniform(-0.5, 0.5, 2)
        affine = _placement(photo.size_wh / 2, centre, side / photo.size_wh.max(), rng)
        _paste(scene, photo, affine, np.array([0, 0, *photo.size_wh]))


def paint_mosaic(scene: Scene, photos: list[Photo], rng: np.random.Generator) -> None:
    size = scene.size
    x, y = (int(size * share) for share in rng.uniform(0.3, 0.7, 2))
    windows = [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]
    for photo, window in zip(photos, windows, strict=True):
        _fill(scene, photo, window, _log_uniform(rng, 1.0, 1.6), rng)


def paint_collage(
    scene: Scene, backdrop: Photo, crowd: list[Photo], photos: list[Photo], rng: np.random.Generator
) -> None:
    """A leaf of each photo, before a `crowd` of leaves that hide one another.

    Healthy and diseased leaves get the same pasted edges, so that an edge tells nothing.
    """
    _fill(scene, backdrop, (0, 0, scene.size, scene.size), _log_uniform(rng, 1.0, 1.5), rng)
    slot = scene.size / COLLAGE_SLOTS
    slots = [divmod(index, COLLAGE_SLOTS) for index in rng.permutation(COLLAGE_SLOTS**2)]
    centres = [
        *rng.uniform(0, scene.size, (len(crowd), 2)),
        *(slots + rng.uniform(0.3, 0.7, (len(slots), 2))) * slot,
    ]
    for photo, centre in zip([*crowd, *photos], centres, strict=False):
        _paste_leaf(scene, photo, centre, slot * _log_uniform(rng, 0.33, 1.15), rng)


def _fill(
    scene: Scene, photo: Photo, window: Window, zoom: float, rng: np.random.Generator
) -> None:
    corners = np.reshape(window, (2, 2))
    side = (corners[1] - corners[0]).max()
    scale = zoom * side / photo.size_wh.min()
    slack = (photo.size_wh - side / scale) / 2
    focus = photo.size_wh / 2 + slack * rng.uniform(-1, 1, 2)
    scene.paint(photo, _placement(focus, corners.mean(0), scale, rng), window)


def _paste_leaf(
    scene: Scene, photo: Photo, centre: np.ndarray, leaf_px: float, rng: np.random.Generator
) -> None:
    sides = (photo.xyxy[:, 2:] - photo.xyxy[:, :2]).max(1)
    index = rng.choice(len(sides), p=sides / sides.sum())
    leaf = photo.xyxy[index].reshape(2, 2)
    affine = _placement(leaf.mean(0), centre, min(leaf_px / sides[index], 1.3), rng)
    # Sometimes with its neighbours, since disease comes in patches.
    margin = sides[index] * rng.uniform(0.02, 0.35 if rng.random() < 0.75 else 1.2)
    source = (leaf + np.array([[-margin], [margin]])).clip(0, photo.size_wh).reshape(1, 4)
    left, top, right, bottom = _move_boxes(source, affine)[0].clip(0, scene.size).astype(int)
    if min(right - left, bottom - top) < MIN_BOX_PX:
        return
    size_wh = (right - left, bottom - top)
    if photo.outline is None:
        roundness = _log_uniform(rng, 2.5, 8)
        across, down = (np.abs(np.linspace(-1, 1, side)) ** roundness for side in size_wh)
        opacity = ((1 - across - down[:, None]) * _log_uniform(rng, 3, 40)).clip(0, 1)
    else:
        opacity = _warp(photo.outline, affine - [[0, 0, left], [0, 0, top]], size_wh) / 255
    scene.paint(photo, affine, (left, top, right, bottom), opacity.astype(np.float32))


def _paste(scene: Scene, photo: Photo, affine: np.ndarray, source: np.ndarray) -> None:
    left, top, right, bottom = _move_boxes(source[None], affine)[0].clip(0, scene.size).astype(int)
    if min(right - left, bottom - top) >= MIN_BOX_PX:
        scene.paint(photo, affine, (left, top, right, bottom))


def _placement(
    focus: np.ndarray, target: np.ndarray, scale: float, rng: np.random.Generator
) -> np.ndarray:
    """Moves `focus` to `target`, with a random flip, quarter turn, tilt and stretch."""
    angle = rng.choice(4, p=[0.55, 0.15, 0.15, 0.15]) * np.pi / 2
    angle += np.radians(rng.uniform(-10, 10)) * (rng.random() < 0.3)
    stretch = _log_uniform(rng, 0.87, 1.15)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = scale * turn * (rng.choice([-1, 1]) * stretch, 1 / stretch)
    return np.column_stack([linear, target - linear @ focus])


def _warp(picture: np.ndarray, affine: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    linear, shift = affine[:, :2], affine[:, 2]
    # Bilinear sampling aliases below half size, which would erase small spots at random.
    while abs(np.linalg.det(linear)) < 0.3 and min(picture.shape[:2]) > 1:
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        linear = linear * 2
    # Boxes measure from pixel corners, OpenCV from pixel centres.
    centred = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
    return cv2.warpAffine(picture, centred, size_wh)


def _move_boxes(xyxy: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Boxes are moved as the ellipses inside them: a tilted leaf does not fill its corners."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2 @ affine[:, :2].T + affine[:, 2]
    halves = np.sqrt(np.square((xyxy[:, 2:] - xyxy[:, :2]) / 2) @ np.square(affine[:, :2]).T)
    return np.hstack([centres - halves, centres + halves])


def _clip(xyxy: np.ndarray, window: Window) -> np.ndarray:
    return xyxy.clip(window[:2] * 2, window[2:] * 2)


def _areas(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[:, 2:] - xyxy[:, :2]).prod(1)


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
