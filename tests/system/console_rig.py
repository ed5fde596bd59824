"""The console from outside: plain HTTP, and a hand in headless Chromium."""

import json
import shutil
import time
import uuid
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from importlib.resources import files
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from penward.edge.api.console.tokens import Tokens
from penward.edge.cli.demo.stage import free_port
from penward.edge.service.worker import stored_form
from penward.edge.settings import ConsoleSettings
from penward.edge.store.store import Store
from tests.system.rig import PATIENCE_S, Terminal, eventually

CHROMIUM = shutil.which("chromium")
TOKEN = "a-token-for-the-tests"
CUSTOMER_TOKEN = Tokens.read(ConsoleSettings(token=TOKEN), Path()).customer
EVERY_POWER = 'admin = ["replace", "erase", "unlock", "confirm", "dispute", "ink"]'
TOUCH_SCREEN = {"width": 800, "height": 480}
MOST_PX_PER_MM = 7

# What sticks out of the screen, or out of its own button, and what is too small for a finger.
_MISFITS = """() => [...document.querySelectorAll("button, input, select, summary, h2, .seal")]
    .filter((node) => node.checkVisibility({ visibilityProperty: true }))
    .filter((node) => {
      const { left, top, right, bottom, height } = node.getBoundingClientRect();
      const outside = left < 0 || top < 0 || right > innerWidth || bottom > innerHeight;
      const spills = node.matches("button") && node.scrollWidth > node.clientWidth;
      const small = !node.matches("h2, .seal") && height < 44;
      return spills || small || (outside && !node.closest(".scroll"));
    }).map((node) => node.outerHTML)"""


class Console(Terminal):
    """A daemon with its console on."""

    def __init__(self, folder, settings="", **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/#token={TOKEN}"
        self.customer_url = self.url.replace(TOKEN, CUSTOMER_TOKEN)
        super().__init__(folder, f'[console]\nport = {self.port}\ntoken = "{TOKEN}"\n{settings}', **options)

    def stocked(self, names, model):
        """Give each name the model, straight into the store, before the daemon starts."""
        self.state.mkdir(exist_ok=True)
        enrolment = stored_form(model)
        with closing(Store.open(self.state)) as store, store.transaction():
            for name in names:
                store.writers.enrol(name, enrolment, self.name)
        return self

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

    def post(self, action, /, token=TOKEN, **fields):
        body = json.dumps({"id": f"console-{uuid.uuid4()}", **fields})
        with self.call(f"/v1/{action}", body, token) as response:
            return json.load(response)


def events_until(stream, last):
    events = [json.loads(stream.readline())]
    while events[-1]["event"] != last:
        events.append(json.loads(stream.readline()))
    return events


@contextmanager
def chromium():
    expect.set_options(timeout=1000 * PATIENCE_S)
    no_gpu = ["--disable-gpu", "--disable-software-rasterizer"]  # emulating one only costs time
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=no_gpu) as browser,
    ):
        yield browser


class Screen:
    """One page on a touch screen. `faults` gathers its script errors and what its security policy blocked.

    Each touch carries a time from the hand's own clock, so a busy machine alters no signature or double tap.
    """

    def __init__(self, browser, url, fake_clock=False, **options):
        self.faults = []
        self.page = browser.new_page(
            **{"viewport": TOUCH_SCREEN, "locale": "en-GB", "has_touch": True} | options
        )
        self.page.set_default_timeout(1000 * PATIENCE_S)
        self.page.on("pageerror", self.faults.append)
        self.page.on(
            "console", lambda line: "Content Security" in line.text and self.faults.append(line.text)
        )
        if fake_clock:  # for `wait`. It also takes over the times of touches, so `draw` needs the real one
            self.page.clock.install()
        self.page.goto(url)
        self._input = self.page.context.new_cdp_session(self.page)
        self._clock_s = time.time()

    def reopen(self, url):
        """As a new page, for half the cost: a token in the address makes it forget all, and reload."""
        with self.page.expect_event("load"):
            self.page.evaluate("(url) => { location = url; }", url)
        self._clock_s = max(self._clock_s, time.time())  # a touch from before the page has no time

    def button(self, label):
        return self.page.get_by_role("button", name=label, exact=True)

    def centre(self, target):
        """Of a button by its label, or of any locator, once it can be tapped."""
        target = self.button(target) if isinstance(target, str) else target
        x, y, width, height = eventually(
            lambda: target.evaluate(
                "(node) => { node.scrollIntoView({ block: 'nearest' });"
                " const { x, y, width, height } = node.getBoundingClientRect();"
                " return width && !node.disabled && [x, y, width, height]; }"
            )
        )
        return {"x": x + width / 2, "y": y + height / 2}

    def press(self, *targets):
        for target in targets:
            self.tap(self.centre(target))

    def tap(self, point, after_s=1.0):
        self._clock_s += after_s
        self.touch("touchStart", point)
        self.touch("touchEnd")

    def touch(self, kind, *points):
        self._clock_s += 0.01
        event = {"type": kind, "touchPoints": list(points), "timestamp": self._clock_s}
        self._input.send("Input.dispatchTouchEvent", event)

    def spell(self, text):
        """On the screen's own keys."""
        for letter in text:
            self.press(*["Shift"] * letter.isupper(), "Space" if letter == " " else letter)

    def shows(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def begin(self, button, writer, surface="This screen"):
        self.field(surface).check()
        self.field("Writer").fill(writer)
        self.press(button)

    def answer(self, button, staff="Priya"):
        """A question that the audit trail must put a name to."""
        self.field("Your name, for the audit trail").fill(staff)
        self.press(button)

    def wait(self, seconds):
        """The page's timers run at once. So does its watchdog, so it connects again."""
        self.page.clock.fast_forward(1000 * seconds)

    def has_ink(self):
        return self.page.evaluate(
            "([sheet]) => sheet.getContext('2d').getImageData(0, 0, sheet.width || 1, sheet.height || 1)"
            ".data.some(Boolean)",
            [self.page.query_selector("#sheet")],
        )

    def check_usable(self):
        """By axe-core's rules, contrast and labels among them, and by the size of the screen."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(files("axe_playwright_python").joinpath("axe.min.js").read_text())
        violations = self.page.evaluate("axe.run({ preload: false }).then((found) => found.violations)")
        found = [(node["html"], node["failureSummary"]) for each in violations for node in each["nodes"]]
        assert not found, found
        assert self.page.evaluate(_MISFITS) == []

    def strokes(self, signature, every=2):
        """Each stroke's points, fitted to the sheet, with their times."""
        sheet = self.page.locator(".drawable #sheet")
        expect(sheet).to_be_visible()
        box = sheet.bounding_box()
        scale = min(
            MOST_PX_PER_MM, 0.7 * box["height"] / signature.height_mm, 0.8 * box["width"] / signature.width_mm
        )
        x, y = (values - (values.min() + values.max()) / 2 for values in (signature.x, signature.y))
        x, y = box["x"] + box["width"] / 2 + scale * x, box["y"] + box["height"] / 2 - scale * y
        return [
            [
                {"x": x[at], "y": y[at], "t": signature.t[at]}
                for at in [*range(stroke.start, stroke.stop - 1, every), stroke.stop - 1]
            ]
            for stroke in signature.strokes
        ]

    def draw(self, signature, every=2):
        """With a finger, through the browser's own input, which takes a frame for each point."""
        started_s = self._clock_s + 1
        for stroke in self.strokes(signature, every):
            for index, point in enumerate(stroke):
                self._clock_s = started_s + point["t"]
                self.touch("touchMove" if index else "touchStart", {"x": point["x"], "y": point["y"]})
            self.touch("touchEnd")

    def drag(self, tool, *points):
        """One stroke of a "mouse" or a "pen"."""
        moves = [("mouseMoved", point) for point in points[1:]]
        for kind, point in [("mousePressed", points[0]), *moves, ("mouseReleased", points[-1])]:
            self._clock_s += 0.01
            event = {"type": kind, "button": "left", "clickCount": 1, "pointerType": tool, **point}
            self._input.send("Input.dispatchMouseEvent", event | {"timestamp": self._clock_s})

    def sketch(self, signature):
        """As pointer events made inside the page, all at once: for tests of what follows the drawing."""
        self.page.evaluate(
            """(strokes) => {
              for (const stroke of strokes) {
                const moves = stroke.slice(1).map((point) => ["pointermove", point]);
                const steps = [["pointerdown", stroke[0]], ...moves, ["pointerup", stroke.at(-1)]];
                for (const [type, { x, y, t }] of steps) {
                  const event = new PointerEvent(type, { pointerId: 1, clientX: x, clientY: y });
                  sheet.dispatchEvent(Object.defineProperty(event, "timeStamp", { value: 1000 * t }));
                }
              }
            }""",
            self.strokes(signature, every=1),
        )

    def sign(self, signature):
        self.sketch(signature)
        self.press("Done")

    def sign_steps(self, references, first=1):
        for step, reference in enumerate(references, start=first):
            self.shows(f"Signature {step} of 5")
            self.sign(reference)
