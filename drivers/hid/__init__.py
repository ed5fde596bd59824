"""HID report descriptors, and where they put a pen's fields."""
