"""The I/O under the drivers: serial ports, hidraw nodes and evdev nodes."""
