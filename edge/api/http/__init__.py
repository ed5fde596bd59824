"""The HTTP front, and the web server that the console and head office share with it."""
