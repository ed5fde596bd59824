"""`penward demo`: a real daemon, with a synthetic customer on a simulated pad, or with the console."""
