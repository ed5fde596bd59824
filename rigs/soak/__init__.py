"""The real daemon on real Mosquitto, ill-treated for a long time: `make soak`."""
