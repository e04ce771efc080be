"""One camera in the detector node: its topics in, its topics out, and how it is doing."""

import statistics
import threading
import time
from collections import Counter, deque
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, Detection3DArray

from tomato_patrol.camera.decoding import decode_picture
from tomato_patrol.camera.feed import MIN_ARRIVING_SHARE, CameraFeed, Frame, Sight
from tomato_patrol.camera.insects import PestSight
from tomato_patrol.errors import PatrolError
from tomato_patrol.inference.annotation import annotate
from tomato_patrol.inference.detector import Detector, Shot
from tomato_patrol.nodes import messages
from tomato_patrol.nodes.following import Follower
from tomato_patrol.nodes.managed import ERROR, OK, WARN, ManagedNode, status
from tomato_patrol.nodes.pest_worker import PestWorker
from tomato_patrol.nodes.selection import FrameSelector
from tomato_patrol.replay.records import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE

DEPTH_PATIENCE_S = 0.3
# Frames go out in order, so they queue behind the one that the pest model has. TF keeps 10 s.
PEST_PATIENCE_S = 6.0
MAX_QUEUED_FRAMES = 40
SILENCE_S = 3.0
OUTPUT_QUEUE = 50
COUNTED_PERIODS = 5


@dataclass
class _Job:
    frame: Frame
    received_at: float = field(default_factory=time.monotonic)
    pests: Future[PestSight] | None = None

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.received_at


class Channel:
    """Messages arrive on the executor's thread, and are worked on in the worker's."""

    def __init__(
        self, node: ManagedNode, feed: CameraFeed, selector: FrameSelector, wake: threading.Event
    ) -> None:
        self._node, self._feed, self._selector, self._wake = node, feed, selector, wake
        self._newest: deque[_Job] = deque(maxlen=1)
        self._current: _Job
        self._awaiting_pests: deque[tuple[_Job, Sight]] = deque()
        self._awaiting_depth: deque[tuple[_Job, Sight]] = deque()
        self._totals: Counter[str] = Counter()
        self._history: deque[tuple[float, Counter[str]]] = deque(maxlen=COUNTED_PERIODS + 1)
        self._latencies_s: deque[float] = deque(maxlen=30)
        self._last_image_at = -SILENCE_S
        self._trouble = ""

        name, source = feed.name, feed.source
        self._detections = node.create_publisher(
            Detection2DArray, f"{name}/detections", OUTPUT_QUEUE
        )
        self._lesions = node.create_publisher(Detection3DArray, f"{name}/lesions", OUTPUT_QUEUE)
        self._view = node.create_publisher(PointCloud2, f"{name}/view", OUTPUT_QUEUE)
        self._crops = node.create_publisher(CompressedImage, f"{name}/crops", OUTPUT_QUEUE)
        self._annotated = node.create_publisher(Image, f"{name}/annotated", 1)
        inputs: list[tuple[Any, ...]] = [
            (source.image, (IMAGE, COMPRESSED_IMAGE), self._on_image, "/compressed"),
            (source.info, (CAMERA_INFO,), self._on_info),
            (source.depth, (IMAGE, COMPRESSED_IMAGE), self._on_depth, "/compressedDepth"),
            (source.depth_info, (CAMERA_INFO,), lambda info: setattr(feed, "depth_info", info)),
        ]
        self._followers = [Follower(node, *each) for each in inputs if each[0]]

    def follow(self) -> None:
        # The image comes last, so that its first frame finds the rest already there.
        for follower in reversed(self._followers):
            follower.refresh()

    def take(self, detector: Detector) -> Shot | None:
        """The newest frame's picture, if there is one. `accept` or `fail` must follow."""
        if not self._newest:
            return None
        self._current = self._newest.pop()
        try:
            return detector.prepare(decode_picture(self._current.frame.image))
        except PatrolError as error:
            self.fail(error)
            return None

    def accept(self, sight: Sight, pest_worker: PestWorker | None) -> None:
        try:
            if pest_worker:
                self._current.pests = pest_worker.offer(self._feed.name, sight.picture)
        except PatrolError as error:
            self.fail(error)
        self._awaiting_pests.append((self._current, sight))

    def announce(self) -> None:
        """Publishes the 2D results, which wait for neither depth nor TF."""
        queue = self._awaiting_pests
        while queue:
            job, sight = queue[0]
            has_patience = job.age_s < PEST_PATIENCE_S and len(queue) < MAX_QUEUED_FRAMES
            if job.pests and not job.pests.done() and has_patience:
                for waiting, _ in queue:
                    self._feed.pair(waiting.frame)  # the feed keeps depth only briefly
                return
            queue.popleft()
            if job.pests:
                sight = replace(sight, pests=self._collect(job.pests))
            header = job.frame.image.header
            self._detections.publish(messages.detections_message(header, sight.everything))
            self._totals["processed"] += 1
            self._awaiting_depth.append((job, sight))

    def fail(self, error: PatrolError) -> None:
        self._totals["unreadable"] += 1
        self._trouble = str(error)
        self._node.get_logger().warning(f"{self._feed.name}: {error}", throttle_duration_sec=10)

    def locate(self) -> None:
        """Publishes the rest, for the frames whose depth has come or is overdue."""
        while self._awaiting_depth:
            job, sight = self._awaiting_depth[0]
            if not (self._feed.pair(job.frame) or job.age_s > DEPTH_PATIENCE_S):
                return
            self._awaiting_depth.popleft()
            header = job.frame.image.header
            try:
                observation, self._trouble = self._feed.observe(job.frame, sight)
            except PatrolError as error:
                self._trouble = str(error)
            else:
                optical = Header(stamp=header.stamp, frame_id=observation.frame_id)
                if observation.sheet:
                    self._crops.publish(messages.sheet_message(optical, observation.sheet))
                found = observation.lesions + observation.insects
                self._lesions.publish(messages.lesions_message(optical, found))
                self._view.publish(messages.view_message(optical, observation.view))
            self._latencies_s.append(job.age_s)
            if self._annotated.get_subscription_count():
                drawn = annotate(sight.picture, sight.everything)
                self._annotated.publish(messages.image_message(header, drawn))

    def diagnose(self) -> DiagnosticStatus:
        now = time.monotonic()
        self._history.append((now, self._totals.copy()))
        then, earlier = self._history[0]
        recent, period_s = self._history[-1][1] - earlier, max(now - then, 1.0)
        values = {
            "received_hz": f"{recent['received'] / period_s:.1f}",
            "processed_hz": f"{recent['processed'] / period_s:.1f}",
            "latency_ms": f"{1000 * statistics.median(self._latencies_s.copy() or [0]):.0f}",
            **{name: self._totals[name] for name in ("skipped", "dropped", "unreadable")},
        }
        if "pest_frames" in self._totals:
            values["pests_hz"] = f"{recent['pest_frames'] / period_s:.1f}"
        image, *others = self._followers
        if now - self._last_image_at > SILENCE_S:
            lost = f"no frame arrives on {image.topic}; large ones need the Fast DDS profile"
            return status(ERROR, self._feed.name, image.trouble or lost, values)
        trouble = self._trouble and next(
            (each.trouble for each in others if each.trouble), self._trouble
        )
        if not trouble and recent["received"] + 2 < MIN_ARRIVING_SHARE * recent["info"]:
            trouble = (
                f"most frames of {image.topic} are lost in transport; see the Fast DDS profile"
            )
        return status(WARN if trouble else OK, self._feed.name, trouble or "running", values)

    def _collect(self, work: Future[PestSight]) -> PestSight | None:
        self._totals["pest_frames"] += work.done()
        try:
            if not work.done():
                raise PatrolError("the pest model is too slow here, so pests are not checked")
            return work.result()
        except PatrolError as error:
            self._node.get_logger().warning(f"{self._feed.name}: {error}", throttle_duration_sec=10)
            return None

    def _on_image(self, image: Any) -> None:
        self._totals["received"] += 1
        self._last_image_at = time.monotonic()
        frame = Frame(image)
        if not (self._node.is_active and self._selector.wants(self._feed, frame)):
            self._totals["skipped"] += 1
            return
        self._totals["dropped"] += len(self._newest)
        self._feed.pair(frame)
        self._newest.append(_Job(frame))
        self._wake.set()

    def _on_info(self, info: Any) -> None:
        self._totals["info"] += 1
        self._feed.info = info

    def _on_depth(self, depth: Any) -> None:
        self._feed.depths.append(depth)
        for job in self._newest.copy():
            self._feed.pair(job.frame)
        self._wake.set()
