"""The operator's page in a real browser, against the real nodes: by touch at a phone's size, and by mouse."""

import contextlib
import math
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from footage import person_at

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Twist
from ptav_ros.msg import FollowStatus, TargetBox
from ptav_ros.srv import PickTarget
from ros_helpers import PATIENT, collect, parameter, running, transition
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import SetBool, Trigger

from ptav_ros.errors import InputError
from ptav_ros.ros import topics
from ptav_ros.ros.conversions import box_of, nanoseconds, stamp_at
from ptav_ros.simulation import browsing

try:
    browsing.require_browser()
except InputError as error:
    pytest.skip(str(error), allow_module_level=True)
from playwright.sync_api import expect

HERE = person_at(1.5)
WALK = [person_at(y) for y in np.linspace(1.5, 0.3, 10)]
CALIBRATION = CameraInfo(width=320, height=240, k=[260.0, 0.0, 160.0, 0.0, 260.0, 120.0, 0.0, 0.0, 1.0])
expect.set_options(timeout=20_000)


def live(shot):
    """With a sensor's noise, since a follower does not drive on a frozen picture."""
    return [shot.image, shot.image ^ 1]


class Rig:
    def __init__(self, driver, browser):
        self.driver = driver
        self.browser = browser
        self.port, self.token = browsing.page_link(driver)
        driver.node.create_publisher(CameraInfo, "camera_info", topics.LATEST).publish(CALIBRATION)
        driver.connect(HERE.image)
        self.camera = browsing.Filming(driver, live(HERE), fps=12)
        self.errors = []

    def open(self, device, url=None, port=None):
        page = self.browser.new_context(**device).new_page()
        page.on("pageerror", lambda error: self.errors.append(error))
        page.goto(url or f"http://{browsing.HOST}:{port or self.port}/{self.token}/")
        return page

    def until(self, condition):
        assert self.driver.wait(30, condition)

    def holds(self, shot):
        def is_held():
            answers = [answer.message for answer in self.driver.answers.values()][-1:]
            return any(m.state == TargetBox.TRACKING and box_of(m).iou(shot.box) > 0.6 for m in answers)

        self.driver.answers.clear()
        self.until(is_held)

    def subscriptions(self, node):
        found = self.driver.node.get_subscriber_names_and_types_by_node(node, self.driver.node.get_namespace())
        return {name.rpartition("/")[2] for name, _ in found}


@pytest.fixture(scope="module")
def rig(models, module_nodes):
    nodes = ("verifier:=fusion", "page:=true", "follow:=true", "record:=true")
    driver = module_nodes(*nodes, "page_port:=0", "localizer.range:=height", "follower.stamped:=false", *PATIENT)
    with browsing.chromium() as browser:
        rig = Rig(driver, browser)
        with contextlib.closing(rig.camera):
            driver.await_verifier()
            yield rig


@pytest.fixture(scope="module")
def relay(rig):
    with contextlib.closing(browsing.Relay(rig.port)) as relay:
        yield relay


@pytest.fixture(scope="module")
def open_phone(rig, relay):
    return rig.open(browsing.PHONE, port=relay.port)


@pytest.fixture
def phone(rig, relay, open_phone):
    """Connected, with the person in view and no target."""
    relay.rate = math.inf
    rig.camera.images = live(HERE)
    rig.driver.call(Trigger, "clear_target")
    shows(open_phone, "No target")
    yield open_phone
    assert rig.errors == []


def shows(page, state):
    expect(page.locator("#state")).to_have_text(state)


def answers(page, text):
    expect(page.locator("#answer")).to_contain_text(text)


def on_screen(page, x, y):
    area = page.locator("#picture").bounding_box()
    scale = min(area["width"] / 320, area["height"] / 240)
    centre_x = area["x"] + area["width"] / 2
    centre_y = area["y"] + area["height"] / 2
    return {"x": centre_x + (x - 160) * scale, "y": centre_y + (y - 120) * scale}


def set_target(rig, page):
    assert rig.driver.set_target(HERE.box).success
    shows(page, "Tracking")


def test_with_no_viewer_nothing_is_subscribed_to_and_ptav_select_serves_the_page_to_a_mouse(rig):
    assert rig.subscriptions("page") == set()
    namespace = rig.driver.node.get_namespace()
    words = (sys.executable, "-m", "ptav_ros", "select", f"namespace:={namespace}", "page_browser:=false")
    with running(*words, stdout=subprocess.PIPE) as select:
        page = rig.open(browsing.LAPTOP, re.search(r"http://127\.0\.0\.1:\S+", select.stdout.readline())[0])
        shows(page, "No target")
        rig.until(lambda: "image_raw" in rig.subscriptions("select"))

        page.mouse.move(**on_screen(page, HERE.box.right, HERE.box.bottom))
        page.mouse.down()
        for shot in WALK:  # The person leaves the box that is being drawn.
            rig.camera.images = live(shot)
            rig.driver.wait(0.1)
        page.mouse.move(**on_screen(page, HERE.box.x, HERE.box.y))
        page.mouse.up()
        answers(page, "Target set")
        assert WALK[-1].box.iou(HERE.box) == 0
        rig.holds(WALK[-1])
        shows(page, "Tracking")
        page.keyboard.press("c")
        shows(page, "No target")

        page.close()
        rig.until(lambda: not rig.subscriptions("select"))
        select.terminate()
        assert select.wait(10) == 0


def test_a_tap_picks_the_person_whose_mask_is_then_published(rig, phone):
    masks = collect(rig.driver, Image, topics.TARGET_MASK, 1)
    rig.until(lambda: masks)
    assert not any(masks[0].data)

    verifier = rig.driver.supervisor.processes["verifier"]
    verifier.send_signal(signal.SIGSTOP)
    phone.touchscreen.tap(**on_screen(phone, HERE.box.cx, HERE.box.cy - 10))
    answers(phone, "Outlining")
    verifier.send_signal(signal.SIGCONT)
    answers(phone, "Target set")
    rig.holds(HERE)
    expect(phone.locator("#portrait")).to_be_visible()
    expect(phone.locator("#verifier")).to_contain_text(re.compile(r"answers in \d+ ms"))
    expect(phone.locator("#camera")).to_contain_text("frames a second")

    rig.until(lambda: any(masks[-1].data) and nanoseconds(masks[-1].header.stamp) in rig.driver.answers)
    mask = masks[-1]
    assert (mask.encoding, mask.header.frame_id) == ("mono8", "camera_optical_frame")
    rows, columns = np.nonzero(np.reshape(mask.data, (240, 320)))
    assert 0.3 < len(rows) / HERE.box.area < 0.95
    assert np.hypot(columns.mean() - HERE.box.cx, rows.mean() - HERE.box.cy) < 8

    assert "history" in rig.driver.call(PickTarget, "pick_target", x=1.0, y=1.0, stamp=stamp_at(5)).message
    assert "not in an image" in rig.driver.call(PickTarget, "pick_target", x=math.nan, y=1.0).message


def test_a_finger_drags_a_box_which_is_saved_searched_for_and_deleted(rig, phone):
    touch = phone.context.new_cdp_session(phone)
    corners = on_screen(phone, HERE.box.x, HERE.box.y), on_screen(phone, HERE.box.right, HERE.box.bottom)
    for kind, points in (("touchStart", corners[:1]), ("touchMove", corners[1:]), ("touchEnd", ())):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": list(points)})
    rig.holds(HERE)

    phone.tap("summary")
    for name, answer in (("<img src=x>", "not '<img_src=x>'"), ("Zoë in red ", "Saved as Zoë_in_red")):
        phone.fill("#name", name)
        phone.tap("#save button")
        answers(phone, answer)
    expect(phone.locator("#targets span")).to_have_text(["Zoë_in_red"])
    phone.tap("#clear")
    shows(phone, "No target")
    phone.tap("#targets .load")
    rig.holds(HERE)
    expect(phone.locator("#targets img")).to_have_js_property("naturalWidth", 192)
    for label in ("Delete", "Sure?"):
        phone.tap(f"#targets >> text={label}")
    expect(phone.locator("#targets li")).to_have_count(0)


def test_a_candidate_is_confirmed_or_refused(rig, phone):
    set_target(rig, phone)
    assert transition(rig.driver, "verifier", "deactivate")
    for button, answer, state in (("#confirm", "Confirmed", "Tracking"), ("#refuse", "elsewhere", "Lost")):
        with parameter(rig.driver, "loop.verified_for", 0.1):
            shows(phone, "Not sure")
            expect(phone.locator(button)).to_be_enabled()
            expect(phone.locator("#candidate")).to_be_in_viewport()
            phone.tap(button)
            answers(phone, answer)
        shows(phone, state)
    expect(phone.locator("#warnings")).to_contain_text("The verifier is inactive")
    assert transition(rig.driver, "verifier", "activate")


def test_following_ends_with_stop_and_with_the_link_but_another_clients_does_not(rig, relay, phone):
    def follow():
        commands.clear()
        phone.tap("#follow")
        rig.until(lambda: statuses[-1].leased and commands and commands[-1].linear.x > 0)

    def stops():
        rig.until(lambda: not statuses[-1].enabled and commands[-1] == Twist())

    commands = collect(rig.driver, Twist, "cmd_vel")
    statuses = collect(rig.driver, FollowStatus, topics.FOLLOW_STATUS, topics.LATEST)
    rig.until(lambda: statuses)
    expect(phone.locator("#follow")).to_be_disabled()
    set_target(rig, phone)
    follow()
    expect(phone.locator("#distance")).to_have_text(re.compile(r"\d\.\d m"))
    expect(phone.locator("#stop")).to_be_in_viewport(ratio=1)
    phone.tap("#stop")
    stops()
    expect(phone.locator("#reason")).to_have_text("Not following.")

    follow()
    relay.rate = 0
    shows(phone, "No connection")
    expect(phone.locator("#stale")).to_be_visible()
    stops()
    relay.rate = math.inf
    expect(phone.locator("#reason")).to_contain_text("lost its connection")
    assert not statuses[-1].enabled

    follow()
    assert rig.driver.call(SetBool, topics.ENABLE, data=True).success
    rig.driver.wait(1.3)
    phone.reload()
    shows(phone, "Tracking")
    assert statuses[-1].enabled
    phone.keyboard.press("Space")
    stops()

    follow()
    rig.driver.supervisor.processes["page"].kill()
    stops()
    shows(phone, "No connection")
    rig.until(lambda: phone.text_content("#state") == "Tracking")  # under the same link
    assert not statuses[-1].enabled


def test_the_problems_of_a_drones_nodes_are_shown(rig, phone):
    def is_shown():
        diagnostics.publish(DiagnosticArray(status=statuses))
        return "Gimbal: no <b>angles</b>MAVLink node: no autopilot" in phone.text_content("#warnings")

    statuses = [
        DiagnosticStatus(level=DiagnosticStatus.WARN, name=rig.driver.node.resolve_topic_name(name), message=message)
        for name, message in (("gimbal", "standing; no <b>angles</b>"), ("mavlink", "connected; no autopilot"))
    ]
    diagnostics = rig.driver.node.create_publisher(DiagnosticArray, "/diagnostics", 1)
    rig.until(is_shown)


def test_a_record_is_asked_for_and_a_picture_that_has_stopped_is_marked(rig, phone):
    phone.tap("#record")
    answers(phone, ".mcap")
    rig.camera.images = []
    shows(phone, "No live picture")
    expect(phone.locator("#stale")).to_contain_text("s old")
