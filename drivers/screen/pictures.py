"""Draws a prompt or an outcome in black on white."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont

from penward.drivers.screen.views import Box, Button, Layout, Outcome, Prompt

LABELS: dict[Button, str] = {"cancel": "Cancel", "clear": "Clear", "ok": "OK"}
OUTCOMES: dict[Outcome, str] = {
    "accept": "Accepted",
    "reject": "Not accepted",
    "retry": "Please sign again",
    "done": "Thank you",
}
INVITATION = "Please sign"
SMALLEST_TEXT_PX = 10  # smaller letters break up on a screen with no greys
MOST_CHARACTERS = 200  # more than the widest screen holds at that size
BLACK, WHITE = 0, 1


def draw(view: Prompt | Outcome, layout: Layout) -> Image.Image:
    picture = Image.new("1", (layout.width, layout.height), WHITE)
    canvas = ImageDraw.Draw(picture)
    if not isinstance(view, Prompt):
        _write(canvas, OUTCOMES[view], Box(0, layout.height // 3, layout.width, layout.height * 2 // 3))
        return picture
    _, _, right, bottom = layout.writing
    thickness = max(layout.height // 200, 1)
    _write(canvas, _one_line(view.text or "") or INVITATION, Box(0, 0, right, bottom // 4))
    canvas.line((right // 16, bottom * 3 // 4, right * 15 // 16, bottom * 3 // 4), BLACK, thickness)
    for button, box in layout.buttons.items():
        canvas.rounded_rectangle(box, radius=4 * thickness, outline=BLACK, width=thickness)
        _write(canvas, LABELS[button], box)
    return picture


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:MOST_CHARACTERS]


def _write(canvas: ImageDraw.ImageDraw, text: str, box: Box) -> None:
    """In the middle of the box, shrunk to fit. Text that is still too long ends in dots, to show the cut."""
    room = (box.right - box.left) * 0.9
    size = max((box.bottom - box.top) // 2, SMALLEST_TEXT_PX)
    font = _font(size)
    while (length := canvas.textlength(text, font)) > room and size > SMALLEST_TEXT_PX:
        size = max(int(size * room / length), SMALLEST_TEXT_PX)
        font = _font(size)
    while canvas.textlength(text, font) > room and len(text) > 4:
        text = text[:-4] + "..."
    canvas.text(((box.left + box.right) / 2, (box.top + box.bottom) / 2), text, BLACK, font, anchor="mm")


def _font(size: int) -> ImageFont.FreeTypeFont:
    return _typeface().font_variant(size=size)


@cache
def _typeface() -> ImageFont.FreeTypeFont:
    """DejaVu, which the installer brings. Pillow's own font has little beyond ASCII: no € and no £."""
    try:
        return ImageFont.truetype("DejaVuSans.ttf")
    except OSError:
        font = ImageFont.load_default(SMALLEST_TEXT_PX)
        assert isinstance(font, ImageFont.FreeTypeFont)
        return font
