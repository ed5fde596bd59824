"""Speed and memory through every interface: `make bench`."""
