"""From a pad's samples to one signature."""
