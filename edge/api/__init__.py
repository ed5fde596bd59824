"""The transports. They hold no rules: each passes requests to `Service.ask`."""
