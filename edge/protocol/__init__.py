"""What callers and a terminal say to each other, on any transport."""
