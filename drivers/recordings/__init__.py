"""Raw input saved to a file: Penward's own, and that of hid-recorder, evemu and usbhid-dump."""

from penward.drivers.recordings.own import record
from penward.drivers.recordings.reading import Replay, is_recording, read_recording, replay_recording

__all__ = ["Replay", "is_recording", "read_recording", "record", "replay_recording"]
