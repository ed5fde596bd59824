"""What a broker allows. A client that goes past any of these limits is disconnected."""

from typing import NamedTuple

# AWS IoT Core announces this packet size, and takes less: a smaller payload, and only short topics.
AWS_PACKET_BYTES, AWS_PAYLOAD_BYTES = 149_504, 131_072
AWS_TOPIC_BYTES, AWS_TOPIC_LEVELS = 256, 8
LARGEST_PACKET_BYTES = 2**28 - 1  # the most that MQTT's length field can count
MAX_TOPIC_BYTES, MAX_TOPIC_LEVELS = 2**16 - 1, 200  # MQTT's limit, and Mosquitto's
FRAMING_BYTES = 16  # a PUBLISH's type, lengths and packet id, and the tag of its correlation data
USUAL_CORRELATION_BYTES = 128  # a UUID takes 36. Longer ones are sent if the packet has room.
RESERVED_BYTES = FRAMING_BYTES + AWS_TOPIC_BYTES + USUAL_CORRELATION_BYTES
MAX_WINDOW = 100  # AWS's Receive Maximum. At 500 messages a second it covers a round trip of 200 ms.


class Limits(NamedTuple):
    """The defaults are for MQTT 3.1.1, in which a broker cannot announce its limits."""

    receive_maximum: int = 20  # Mosquitto's and paho's default
    packet_bytes: int = AWS_PACKET_BYTES  # the smallest among the brokers known
    qos: int = 1
    retain: bool = True
    shared_subscriptions: bool = False

    @property
    def window(self) -> int:
        return min(self.receive_maximum, MAX_WINDOW) if self.qos else 0

    @property
    def max_payload(self) -> int:
        if self.packet_bytes == AWS_PACKET_BYTES:
            return AWS_PAYLOAD_BYTES
        return max(0, self.packet_bytes - RESERVED_BYTES)

    def below(self, refused_bytes: int) -> Limits:
        """After a payload was refused as too large. Taking a quarter off finds the limit in a few tries."""
        return self._replace(packet_bytes=min(self.packet_bytes, refused_bytes * 3 // 4 + RESERVED_BYTES))

    def objection(self, topic: str, payload: bytes, correlation: bytes | None) -> str:
        """Why this message must not be sent, or an empty string if it may be."""
        if not (topic and topic.isprintable()) or "#" in topic or "+" in topic:
            return "its topic is empty, or holds a wildcard or an unprintable character"
        topic_bytes = len(topic.encode())
        aws = self.packet_bytes == AWS_PACKET_BYTES
        longest, levels = (AWS_TOPIC_BYTES, AWS_TOPIC_LEVELS) if aws else (MAX_TOPIC_BYTES, MAX_TOPIC_LEVELS)
        if topic_bytes > longest or topic.count("/") >= levels:
            return f"its topic has more than {longest:,} bytes or {levels} levels"
        packet_bytes = FRAMING_BYTES + topic_bytes + len(correlation or b"") + len(payload)
        if len(payload) > self.max_payload or packet_bytes > self.packet_bytes:
            return f"it is larger than the {self.max_payload:,} bytes that the broker takes"
        return ""
