"""The MQTT front: a connection that mends itself, the terminal's topics, and the outbox."""
