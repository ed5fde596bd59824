"""One MQTT connection that mends itself. It knows none of Penward's topics."""
