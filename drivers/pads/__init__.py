"""One module for each protocol, named after its driver. See `penward.drivers.interfaces.Driver`."""
