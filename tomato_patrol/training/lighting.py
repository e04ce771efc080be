"""What light, motion and a cheap sensor do to a picture."""

import cv2
import numpy as np

GROW_LIGHT_BGR = np.array([0.95, 0.55, 1.0])
LUMA_BGR = np.array([0.114, 0.587, 0.299])


def disturb(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.15:
        picture = motion_blur(picture, rng.uniform(2, 7), rng.uniform(0, np.pi))
    picture = _relight(picture, rng)
    if rng.random() < 0.15:
        noise = rng.standard_normal(picture.shape, np.float32) * rng.uniform(1, 6)
        picture = cv2.add(picture, noise, dtype=cv2.CV_8U)
    return picture


def motion_blur(picture: np.ndarray, length_px: float, angle: float) -> np.ndarray:
    reach = int(length_px / 2) + 1
    path = np.outer(np.linspace(-0.5, 0.5, 32) * length_px, [np.sin(angle), np.cos(angle)])
    edges = np.arange(-reach, reach + 2) - 0.5
    kernel = np.histogram2d(path[:, 0], path[:, 1], (edges, edges))[0]
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def _relight(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Hue is left nearly alone: yellowing is a symptom."""
    saturation, contrast = rng.uniform(0.65, 1.35), rng.uniform(0.8, 1.2)
    brightness = rng.uniform(0.2, 0.6) if rng.random() < 0.12 else rng.uniform(0.7, 1.2)
    tint = rng.uniform(0.92, 1.08, 3)
    if rng.random() < 0.15:
        tint *= GROW_LIGHT_BGR ** rng.uniform(0.4, 1.3)
    mixing = contrast * (saturation * np.eye(3) + (1 - saturation) * LUMA_BGR)
    colour_map = np.column_stack([mixing, np.full(3, 110 * (1 - contrast))])
    return cv2.transform(picture, colour_map * (brightness * tint)[:, None])
