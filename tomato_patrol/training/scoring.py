"""Scoring, for the trainer."""

from tomato_patrol.evaluation.scoring import (  # noqa: F401
    RANKING_MIN_SCORE,
    Attempt,
    Precision,
    attempt_all,
    average_precisions,
    by_setting,
    mean_precision,
)
