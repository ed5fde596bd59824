"""python -m rigs.console_picture: docs/console.png, from a real daemon and a synthetic writer in Chromium."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from penward.drivers.simulators import SimulatedPad
from penward.models.synthesis import SyntheticWriter
from tests.system.console_rig import TOUCH_SCREEN, Console, Screen, chromium
from tests.system.rig import Mosquitto

PICTURE = Path(__file__).parents[1] / "docs" / "console.png"
GAP_PX = 12
CUSTOMER = "customer-1042"


def views(console: Console, screen: Screen) -> Iterator[bytes]:
    hand = SyntheticWriter(15)
    screen.page.get_by_label("This screen").check()
    screen.begin("Enrol", CUSTOMER)
    for step in range(1, 6):
        screen.shows(f"Signature {step} of 5")
        screen.draw(hand.genuine(step), every=1)
        if step == 3:
            yield screen.page.screenshot()
        screen.press("Done")
    screen.await_enrolment(CUSTOMER)
    for button, signature, verdict in (
        ("Verify now", hand.genuine(0), "Accepted"),
        ("Sign again", hand.imitation(0), "Rejected"),
    ):
        screen.press(button)
        screen.sign(signature)
        screen.shows(verdict)
        yield screen.page.screenshot()
    for seed in range(1, 5):
        references = [SyntheticWriter(seed).genuine(number).to_json() for number in range(5)]
        console.ask("enrol", writer=f"customer-{1042 + seed}", signatures=references)
    screen.press("Close")
    screen.press("Writers")
    screen.shows("1–5 of 5")
    yield screen.page.screenshot()


def main() -> None:
    width, height = TOUCH_SCREEN["width"] + GAP_PX, TOUCH_SCREEN["height"] + GAP_PX
    picture = Image.new("RGB", (2 * width + GAP_PX, 2 * height + GAP_PX), "#171c2e")
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(folder) as broker,
        SimulatedPad("summagraphics") as pad,
    ):
        settings = (
            f'admin = ["replace", "erase"]\n[mqtt]\nport = {broker.port}\n'
            f'[pad]\ndriver = "summagraphics"\npath = "{pad.path}"'
        )
        with Console(folder, settings) as console, chromium() as browser:
            for number, view in enumerate(views(console, Screen(browser, console.url))):
                row, column = divmod(number, 2)
                picture.paste(Image.open(io.BytesIO(view)), (GAP_PX + column * width, GAP_PX + row * height))
    picture.save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
