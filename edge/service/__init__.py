"""Every rule of the terminal. MQTT, the command line and the console are thin fronts on `Service.ask`."""

from penward.edge.service.call import Caller
from penward.edge.service.dispatch import Service

__all__ = ["Caller", "Service"]
