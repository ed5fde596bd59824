"""The console: one page on loopback, for the terminal's own screen."""
