"""From thousands of anchors to one box a leaf."""

import math

import cv2
import numpy as np

from tomato_patrol.inference.detections import box_iou

SAME_LEAF_IOU = 0.4
MAX_CANDIDATES = 3000  # of a picture, or of each of its tiles
ANCHORS_IN_A_STRIP = 256


def strongest(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The anchors that have any score, up to the limit."""
    strengths = scores.max(1)
    kept = np.argsort(-strengths, kind="stable")[: min(np.count_nonzero(strengths), MAX_CANDIDATES)]
    return boxes[kept], scores[kept]


def merge_anchors(boxes_cxcywh: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leaves' boxes (xyxy) and class scores.

    Anchors on one leaf vote on its box, and it keeps their best score for every class, so that a
    sure `healthy` or a first disease never hides another.
    """
    if not len(scores):
        return boxes_cxcywh, scores
    centres, sizes, strengths = boxes_cxcywh[:, :2], boxes_cxcywh[:, 2:], scores.max(1)
    xyxy = np.hstack([centres - sizes / 2, centres + sizes / 2])
    xywh = np.hstack([xyxy[:, :2], sizes]).tolist()
    winners = np.ravel(cv2.dnn.NMSBoxes(xywh, strengths.tolist(), 0, SAME_LEAF_IOU))

    leaf_scores = np.zeros_like(scores[winners])
    corner_sums, vote_sums = np.zeros((len(winners), 4)), np.full((len(winners), 1), 1e-20)
    # In strips from left to right: most leaves are too far off to compare with a strip's anchors.
    for strip in np.array_split(np.argsort(xyxy[:, 0]), math.ceil(len(xyxy) / ANCHORS_IN_A_STRIP)):
        left, right = xyxy[strip, 0].min(), xyxy[strip, 2].max()
        near = np.flatnonzero((xyxy[winners, 2] >= left) & (xyxy[winners, 0] <= right))
        overlaps = box_iou(xyxy[strip], xyxy[winners[near]])
        np.maximum.at(leaf_scores, near[overlaps.argmax(1)], scores[strip])
        votes = (overlaps > SAME_LEAF_IOU) * np.square(strengths[strip])[:, None] * overlaps
        corner_sums[near] += votes.T @ xyxy[strip]
        vote_sums[near] += votes.sum(0)[:, None]
    return corner_sums / vote_sums, leaf_scores
