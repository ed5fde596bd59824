"""python -m rigs.console_picture: docs/console.png, from a real daemon and a synthetic writer in Chromium."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from penward.drivers.simulators import SimulatedPad
from penward.edge.capture.ink import to_samples
from penward.edge.cli.connection import connect
from penward.edge.settings import load_settings
from penward.models import enrol
from penward.models.synthesis import SyntheticWriter
from tests.system.console_rig import EVERY_POWER, TOUCH_SCREEN, Console, Screen, chromium, expect
from tests.system.rig import Mosquitto

PICTURE = Path(__file__).parents[1] / "docs" / "console.png"
GAP_PX = 12
GLIDE_MS = 1000  # for the ink to come to rest in the middle of the sheet
CUSTOMER = "Margaret Okafor"
NAMES = [CUSTOMER, "Zoë Okafor", "Chidi Okafor-Reyes", "José Müller", "Priya Nair", "Søren Haddad"]
HAND = SyntheticWriter(15)


def views(console: Console, pad: SimulatedPad, staff: Screen, customer: Screen) -> Iterator[bytes]:
    staff.shows("Broker online")
    staff.press(staff.field("Writer"))
    staff.spell("okafor")
    expect(staff.page.locator("#beside li")).to_have_count(3)
    yield staff.page.screenshot()

    console.ask("verify", writer=CUSTOMER, signature=HAND.genuine(10).to_json())
    with connect(load_settings(console.settings)) as till:
        till.send("verify", {"id": "sale-1042", "writer": CUSTOMER, "prompt": "Pay £18.20", "end": "button"})
        customer.shows("Pay £18.20")
        pad.play(to_samples(HAND.imitation(3)))
        customer.page.wait_for_timeout(GLIDE_MS)
        yield customer.page.screenshot()
        customer.press("Done")
        till.receive()

    staff.press(f"Rejected {CUSTOMER}", "Show the signatures")
    staff.answer("Show them", "Jo")
    staff.shows("Signature seen by Jo")
    yield staff.page.screenshot()

    staff.press("Writers")
    staff.shows("Last visits")
    yield staff.page.screenshot()


def main() -> None:
    width, height = TOUCH_SCREEN["width"] + GAP_PX, TOUCH_SCREEN["height"] + GAP_PX
    picture = Image.new("RGB", (2 * width + GAP_PX, 2 * height + GAP_PX), "#171c2e")
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(folder) as broker,
        SimulatedPad("summagraphics") as pad,
    ):
        settings = (
            f"{EVERY_POWER}\n[mqtt]\nport = {broker.port}\n"
            f'[pad]\ndriver = "summagraphics"\npath = "{pad.path}"'
        )
        model = enrol([HAND.genuine(number) for number in range(5)])
        with Console(folder, settings).stocked(NAMES, model) as console, chromium() as browser:
            screens = Screen(browser, console.url), Screen(browser, console.customer_url)
            for number, view in enumerate(views(console, pad, *screens)):
                row, column = divmod(number, 2)
                picture.paste(Image.open(io.BytesIO(view)), (GAP_PX + column * width, GAP_PX + row * height))
    picture.save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
