"""What Frankie remembers of one pull request: a `Run`, made of parts that own their transitions."""

from pipeline.run.head import Head
from pipeline.run.lifecycle import (
    LABEL_PREFIX,
    LABELS,
    TRIGGER,
    Handoff,
    HandoffReason,
    Stage,
    State,
)
from pipeline.run.outbox import Follower, Post
from pipeline.run.run import Run

__all__ = [
    "LABELS",
    "LABEL_PREFIX",
    "TRIGGER",
    "Follower",
    "Handoff",
    "HandoffReason",
    "Head",
    "Post",
    "Run",
    "Stage",
    "State",
]
