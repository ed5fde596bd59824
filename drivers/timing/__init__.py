"""True sample times for pads that send none, or send a counter of their own."""
