"""The one typed configuration behind the ROS parameters, launch arguments, command-line options and reference."""

from __future__ import annotations

from dataclasses import dataclass, field

from ptav_ros.config.fields import setting, topic
from ptav_ros.config.following import FollowerConfig, LocalizerConfig
from ptav_ros.config.gimbal import PanTiltConfig
from ptav_ros.config.mavlink import URL, URL_FORM, MavConfig
from ptav_ros.config.record import RecorderConfig
from ptav_ros.config.tracking import FusionConfig, LoopConfig, SelectorConfig, SiameseConfig

TRACKERS = ("agile", "staple", "kcf", "dsst", "fdsst", "struck", "ct", "nano")
VERIFIERS = ("fusion", "siamese", "sam2", "none")


@dataclass(frozen=True)
class Config:
    image_topic: str = topic("image_raw", "The camera's `Image` or `CompressedImage` topic.")
    source: str = setting(
        "", "Play this video, image folder, bag, stream or camera (`0`, `/dev/video0`) on `image_topic`."
    )
    fps: float = setting(
        0.0, "The rate of `source`. 0 takes the images' own times, or 30 where they have none.", between=(0.0, 1000.0)
    )
    box: str = setting("", "The target on the first frame, as `x,y,w,h` in pixels.")
    tracker: str = setting("agile", "The fast tracker.", choices=TRACKERS)
    verifier: str = setting("fusion", "The deep verifier.", choices=VERIFIERS)
    pacing: str = setting("none", "Update pacing, in its own node.", choices=("none", "mts", "mtm"))
    follow: bool = setting(False, "Also start the localizer and the follower, which starts disabled.")
    gimbal: bool = setting(False, "The camera is on a pan and tilt gimbal: keep the target centred with it.")
    mavlink: str = setting("", "Be a tracking camera on this MAVLink link.", pattern=f"({URL})?", form=URL_FORM)
    bridge: bool = setting(False, "Also start the `vision_msgs` bridge.")
    page: bool = setting(False, "Also serve the operator's page, and print its link.")
    page_host: str = setting(
        "127.0.0.1",
        "The address that the page listens on. For a phone, give this machine's address on the phone's network.",
        pattern=r"[A-Za-z0-9.:-]{1,253}",
        form="an IP address or a host name",
    )
    page_port: int = setting(8720, "The page's port. 0 takes any that is free.", between=(0, 65535))
    page_browser: bool = setting(False, "Open the page in this machine's browser.")
    record: bool = setting(False, "Also start the recorder, which writes the seconds around a `save_record` call.")
    device: str = setting(
        "auto", "Where the verifier runs.", pattern=r"auto|cpu|cuda(:\d+)?", form="auto, cpu, cuda or cuda:N"
    )
    nano_weights: str = setting("", "The folder with NanoTrack's two ONNX files, for `tracker:=nano`.")
    verifier_window: int = setting(
        224, "The side of SAM's window in pixels, rounded down to 224, 320, 384 or 448.", between=(224, 448)
    )
    verifier_threads: int = setting(0, "CPU threads for the verifier. 0 leaves the tracker a core.", between=(0, 256))
    side: str = setting(
        "both",
        "Which nodes run here: all, the `robot`'s, or the `station`'s verifier.",
        choices=("both", "robot", "station"),
    )
    shared_verifier: str = topic("", "Use this running verifier node, such as `/front/verifier`, and start none.")
    compress: bool = setting(False, "Send the verifier JPEG, not raw pixels. Always on with `side:=robot`.")
    autostart: bool = setting(True, "The lifecycle nodes configure and activate themselves. Off, a manager must.")
    use_sim_time: bool = setting(False, "Take the time from `/clock`.")
    camera_timeout: float = setting(
        1.0, "Seconds without an image before the target is LOST.", between=(0.05, 60.0), live=True
    )
    loop: LoopConfig = field(default_factory=LoopConfig)
    fusion: FusionConfig = field(default_factory=FusionConfig)
    siamese: SiameseConfig = field(default_factory=SiameseConfig)
    selector: SelectorConfig = field(default_factory=SelectorConfig)
    localizer: LocalizerConfig = field(default_factory=LocalizerConfig)
    follower: FollowerConfig = field(default_factory=FollowerConfig)
    recorder: RecorderConfig = field(default_factory=RecorderConfig)
    pan_tilt: PanTiltConfig = field(default_factory=PanTiltConfig)
    mav: MavConfig = field(default_factory=MavConfig)
