"""The page's server on loopback, with no ROS behind it: who gets in, and what a bad link or bad input does."""

import asyncio
import contextlib
import json
import struct

import aiohttp
import cv2
import numpy as np
import pytest
from footage import patch_at
from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.operator import viewer
from ptav_ros.operator.commands import ACTIONS, parse
from ptav_ros.operator.link import Link, qr_code
from ptav_ros.operator.picture import GRADES, Picture, next_grade
from ptav_ros.operator.server import MAX_MESSAGE, MAX_VIEWERS, Server


class Obliging:
    def __init__(self):
        self.done = []

    async def perform(self, _, command):
        if command.action == "point":
            await asyncio.sleep(0.3)
        self.done.append(command.action)
        return {}

    async def portrait(self, name):
        return name.encode()


class Site:
    def __init__(self):
        self.robot = Obliging()
        self.link = Link("127.0.0.1", 0, None)
        self.origin = self.link.url.removesuffix(f"/{self.link.token}/")
        self.server = Server(self.link, self.robot, lambda: None)
        self.session = None

    def connect(self):
        return self.session.ws_connect(self.link.url + "socket", origin=self.origin)

    async def until(self, condition):
        for _ in range(1000):
            if condition():
                return
            await asyncio.sleep(0.01)
        raise AssertionError("the condition was never met")


def on_site(test):
    async def visit():
        site = Site()
        site.server.start()
        with contextlib.closing(site.server):
            async with aiohttp.ClientSession() as site.session:
                await asyncio.wait_for(test(site), 30)
            await site.until(lambda: not site.server.viewers)

    return lambda: asyncio.run(visit())


@on_site
async def test_everything_needs_the_token(site):
    for name in ("", "page.js", "portrait?name=a", "socket"):
        for token in ("", "wrong/", f"{site.link.token[:-1]}/", "é/"):
            assert (await site.session.get(f"{site.origin}/{token}{name}")).status == 403
    for url in (site.link.url, site.link.url.removesuffix("/")):
        response = await site.session.get(url)
        assert "STOP" in await response.text()
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]
    for name in ("..%2Fserver.py", "missing.js", "portrait?name=%00"):
        assert (await site.session.get(site.link.url + name)).status == 404


@on_site
async def test_only_the_page_itself_connects_and_not_too_often(site):
    for origin in (None, "null", "http://127.0.0.1:1", f"{site.origin}.example"):
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await site.session.ws_connect(site.link.url + "socket", origin=origin)
    sockets = [await site.connect() for _ in range(MAX_VIEWERS)]
    with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
        await site.connect()
    await sockets[0].close()
    await site.until(lambda: len(site.server.viewers) < MAX_VIEWERS)
    await site.connect()


@on_site
async def test_stop_waits_for_nothing_and_is_never_rationed(site):
    socket = await site.connect()
    actions = ["point", *["clear"] * 40, "stop"]
    for number, action in enumerate(actions):
        await socket.send_json({"do": action, "id": number, "x": 1, "y": 1, "stamp": "0"})
    replies = [await socket.receive_json() for _ in actions]
    assert site.robot.done[-2:] == ["stop", "point"]
    assert sum("too many" in reply.get("refusal", "") for reply in replies) > 20


@on_site
async def test_bad_commands_are_refused_and_a_large_one_or_a_flood_ends_the_connection(site):
    socket = await site.connect()
    for text in ("", "[" * 4000, '{"do": "box", "id": 1, "x": NaN}', '{"do": "save", "id": 1, "name": "\\ud800"}'):
        await socket.send_str(text)
        assert (await socket.receive_json())["refusal"]
    await socket.send_json({"do": "save", "id": 1, "name": "a" * MAX_MESSAGE})
    assert (await socket.receive()).type == aiohttp.WSMsgType.CLOSE

    socket = await site.connect()
    with contextlib.suppress(ConnectionError):
        for _ in range(5 * viewer.MESSAGE_RATE):
            await socket.send_json({"do": "shown", "id": 0})
    await site.until(lambda: not site.server.viewers)
    assert site.robot.done == []


@on_site
async def test_a_viewer_that_lags_gets_the_newest_picture_and_holds_up_no_other(site):
    async def number_from(socket):
        packet = await socket.receive_bytes()
        (length,) = struct.unpack_from(">I", packet)
        assert cv2.imdecode(np.frombuffer(packet, np.uint8, offset=4 + length), cv2.IMREAD_COLOR) is not None
        return json.loads(packet[4 : 4 + length])["number"]

    slow = await site.connect()
    quick = await site.connect()
    await site.until(lambda: len(site.server.viewers) == 2)
    for number in range(6):
        site.server.show(Picture(Frame(patch_at(0, 0)), {"number": number}))
        assert await number_from(quick) == number
        await quick.send_json({"do": "shown", "id": 0})
    assert await number_from(slow) == 0
    await slow.send_json({"do": "shown", "id": 0})
    assert await number_from(slow) == 5


@on_site
async def test_a_viewer_is_present_only_by_answering_a_recent_status(site):
    socket = await site.connect()
    await site.until(lambda: site.server.viewers)
    (watcher,) = site.server.viewers
    site.server.tell(watcher, {})
    sent = (await socket.receive_json())["sent"]
    assert not watcher.present
    for age, present in ((0, True), (viewer.ABSENT, False)):  # The second was held up on its way.
        await socket.send_json({"do": "beat", "id": 0, "sent": sent - age, "at": 0})
        await site.until(lambda present=present: watcher.present == present)


VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.integers())


@given(st.sampled_from(sorted(ACTIONS)) | VALUES, st.data())
def test_a_command_is_refused_or_holds_only_what_ros_can_carry(action, data):
    names = ACTIONS.get(action, {}) if isinstance(action, str) else {}
    message = {"do": action, "id": 1, **{name: data.draw(VALUES | st.integers().map(str)) for name in names}}
    with contextlib.suppress(InputError):
        for name, value in parse(json.dumps(message)).values.items():
            if name == "name":
                assert b"\0" not in value.encode()
            else:
                assert abs(int(value) // 10**9) <= 2**31 if name == "stamp" else np.isfinite(np.float32(value))


@given(st.floats(0, 0.3), st.floats(1e4, 1e8))
def test_a_steady_link_settles_on_one_grade(latency, rate):
    picture_bytes = [3000 * 3**grade for grade in range(len(GRADES))]
    grades = [0]
    for _ in range(8):
        grades.append(next_grade(grades[-1], latency + picture_bytes[grades[-1]] / rate))
    assert grades[-1] == grades[-2]


def test_a_link_is_random_outlasts_a_restart_and_names_a_port_that_is_taken(tmp_path):
    first = Link("127.0.0.1", 0, tmp_path / "page.json")
    with first.listener, pytest.raises(InputError, match=r"in use.*page_port"):
        Link("127.0.0.1", first.listener.getsockname()[1], None)
    again = Link("127.0.0.1", 0, tmp_path / "page.json")
    other = Link("127.0.0.1", 0, None)
    with again.listener, other.listener:
        assert again.url == first.url
        assert other.token != first.token


def test_the_printed_code_scans():
    url = "http://192.0.2.7:8720/gDW7DuyPYyp2ocF662lxqQ/"
    lines = qr_code(url).splitlines()
    light = [[character in lit for character in line] for line in lines for lit in ("█▀", "█▄")]
    screen = np.pad(np.kron(np.uint8(light) * 255, np.ones((6, 6), np.uint8)), 30)
    assert cv2.QRCodeDetector().detectAndDecode(screen)[0] == url
