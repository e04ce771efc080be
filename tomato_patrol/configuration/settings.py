"""The nodes' parameters. The launch file checks them with these classes before anything starts."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from tomato_patrol.camera.source import CameraSource
from tomato_patrol.inference.options import DetectorOptions
from tomato_patrol.mapping.layout import Layout
from tomato_patrol.mapping.rules import Rules
from tomato_patrol.settings import Settings
from tomato_patrol.simulation.scenario import Scenario

# It becomes part of a topic's name.
CameraName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*$")]


class DetectorSettings(DetectorOptions):
    cameras: dict[CameraName, CameraSource] = Field(min_length=1)
    pest_model: str = Field("", description="Model file for single insects; it runs in tiles.")
    motion_frame: str = Field("map", description="The fixed frame in which motion is measured.")
    frame_spacing: float = Field(
        0.08, ge=0, le=0.5, description="Metres of motion between processed frames; 0 takes all."
    )


class MappingSettings(Rules):
    layout: str = Field("", description="Layout file; without one, findings wait for their rows.")
    frame: str = Field("map", description="The fixed TF frame, where no layout names it.")
    odometry_frame: str = Field("odom", description="The TF frame that never jumps.")
    path: tuple[str, ...] = Field(
        (), description="Without a map frame: the two rows beside the robot."
    )
    report_config: str = Field("", description="File of urgencies and action thresholds.")
    photo_budget_mb: float = Field(
        500.0, ge=0, le=1e6, description="For photos; the oldest patrols' go first."
    )
    tf_timeout: float = Field(2.0, ge=0.1, le=9, description="Seconds a frame waits for its pose.")

    @property
    def priorities_file(self) -> Path | None:
        return Path(self.report_config).expanduser() if self.report_config else None

    def read_layout(self) -> Layout:
        return (
            Layout.load(Path(self.layout).expanduser()) if self.layout else Layout(frame=self.frame)
        )

    @property
    def rules(self) -> Rules:
        return Rules(**{name: getattr(self, name) for name in Rules.model_fields})


class MapperSettings(MappingSettings):
    cameras: tuple[CameraName, ...] = Field(min_length=1, description="The detector's cameras.")
    db: str = Field(min_length=1, description="Patrol store; the report is written beside it.")


class SimulatorSettings(Scenario):
    folder: str = Field("", description="Where to write the layout and the truth.")


class PlayerSettings(Settings):
    bag: str = Field(min_length=1, description="Recording to play.")
    topics: tuple[str, ...] = Field(min_length=1, description="What to play.")
    rate: float = Field(1.0, ge=0.01, le=100, description="Multiple of the recorded speed.")
