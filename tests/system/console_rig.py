"""The console from outside: plain HTTP, and a hand in headless Chromium."""

import json
import shutil
import uuid
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from playwright.sync_api import expect, sync_playwright

from penward.edge.cli.demo.stage import free_port
from tests.system.rig import PATIENCE_S, Terminal, eventually

CHROMIUM = shutil.which("chromium")
TOKEN = "a-token-for-the-tests"
TOUCH_SCREEN = {"width": 800, "height": 480}
MOST_PX_PER_MM = 7


class Console(Terminal):
    """A daemon with its console on."""

    def __init__(self, folder, settings=""):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/#token={TOKEN}"
        super().__init__(folder, f'[console]\nport = {self.port}\ntoken = "{TOKEN}"\n{settings}')

    def start(self):
        earlier = self.log.read_text() if self.log.exists() else ""
        super().start()
        eventually(lambda: "the console is on" in self.log.read_text().removeprefix(earlier))
        return self

    @contextmanager
    def call(self, path, body=None, token=TOKEN, **headers):
        with closing(HTTPConnection("127.0.0.1", self.port, PATIENCE_S)) as link:
            headers["Authorization"] = f"Bearer {token}"
            link.request("GET" if body is None else "POST", path, body, headers)
            with link.getresponse() as response:
                yield response

    def post(self, action, token=TOKEN, **fields):
        body = json.dumps({"id": f"console-{uuid.uuid4()}", **fields})
        with self.call(f"/ask/{action}", body, token) as response:
            return json.load(response)


def events_until(stream, last):
    events = [json.loads(stream.readline())]
    while events[-1]["event"] != last:
        events.append(json.loads(stream.readline()))
    return events


@contextmanager
def chromium():
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield browser


class Screen:
    """One open page. `faults` gathers its script errors and whatever its security policy blocked."""

    def __init__(self, browser, url, **options):
        self.faults = []
        self.page = browser.new_page(**{"viewport": TOUCH_SCREEN, "locale": "en-GB"} | options)
        self.page.set_default_timeout(1000 * PATIENCE_S)
        self.page.on("pageerror", self.faults.append)
        self.page.on(
            "console", lambda line: "Content Security" in line.text and self.faults.append(line.text)
        )
        self.page.goto(url)
        self._input = self.page.context.new_cdp_session(self.page)
        self._clock_s = self.page.evaluate("Date.now() / 1000")

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def shows(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def begin(self, button, writer):
        self.page.get_by_label("Writer", exact=True).fill(writer)
        self.press(button)

    def has_ink(self):
        return self.page.evaluate(
            "([sheet]) => sheet.getContext('2d').getImageData(0, 0, sheet.width || 1, sheet.height || 1)"
            ".data.some(Boolean)",
            [self.page.query_selector("#sheet")],
        )

    def draw(self, signature, tool="mouse", every=2):
        """Through the browser's own input. Events carry the signature's times, so load does not alter it."""
        expect(self.page.locator(".drawable #sheet")).to_be_visible()
        box = self.page.locator("#sheet").bounding_box()
        scale = min(
            MOST_PX_PER_MM, 0.8 * box["height"] / signature.height_mm, 0.8 * box["width"] / signature.width_mm
        )
        x, y = (values - (values.min() + values.max()) / 2 for values in (signature.x, signature.y))
        x, y = box["x"] + box["width"] / 2 + scale * x, box["y"] + box["height"] / 2 - scale * y
        for stroke in signature.strokes:
            first, last = stroke.start, stroke.stop - 1
            for phase, at in [
                (0, first),
                *((1, at) for at in range(first + every, last + 1, every)),
                (2, last),
            ]:
                self._send(tool, phase, {"x": x[at], "y": y[at]}, self._clock_s + signature.t[at])
        self._clock_s += signature.t[-1] + 1

    def sign(self, signature, tool="mouse"):
        self.draw(signature, tool)
        self.press("Done")

    def enrol(self, writer, references):
        self.begin("Enrol", writer)
        for step, reference in enumerate(references, start=1):
            self.shows(f"Signature {step} of 5")
            self.sign(reference)
        self.await_enrolment(writer)

    def await_enrolment(self, writer):
        expect(self.page.locator("#result:visible, .again:visible")).to_be_visible()
        if self.page.locator(".again").is_visible():  # the model's own choice of an outlier
            self.press("Skip")
        self.shows(f"Enrolled {writer}")

    def _send(self, tool, phase, point, timestamp):
        if tool == "touch":
            kind, points = ("touchStart", "touchMove", "touchEnd")[phase], [point] * (phase < 2)
            method, event = "Input.dispatchTouchEvent", {"type": kind, "touchPoints": points}
        else:
            kind = ("mousePressed", "mouseMoved", "mouseReleased")[phase]
            event = {"type": kind, "button": "left", "clickCount": 1, "pointerType": tool, **point}
            method = "Input.dispatchMouseEvent"
        self._input.send(method, event | {"timestamp": timestamp})
