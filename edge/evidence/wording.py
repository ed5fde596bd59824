"""What the check and its report both say."""

UNPINNED = (
    "Origin not proved: this was checked only against a key that came inside the file, and anyone can make "
    "such a file. Check it again with --key and the terminal's public key from a source that you trust."
)


def visible(value: object) -> str:
    """Users' text with control and direction characters spelt out, as they could rearrange what is read."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(value))
