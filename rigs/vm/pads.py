"""`make test-vm`: the USB drivers against a real kernel. Arguments go to pytest."""

import shlex
import sys

from rigs.vm.machine import Machine

SCRIPT = """
groupadd --system --force penward
mkdir -p /etc/udev/rules.d
cp systemd/70-penward.rules /etc/udev/rules.d/
modprobe -a uhid uinput evdev hid-generic
/lib/systemd/systemd-udevd --daemon --resolve-names=late
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {python} -m pytest -v --color=no -p pytest_timeout -p no:cacheprovider \
    rigs/vm/pad_checks.py {arguments}
"""

if __name__ == "__main__":
    with Machine(
        SCRIPT.format(python=shlex.quote(sys.executable), arguments=shlex.join(sys.argv[1:]))
    ) as guest:
        sys.exit(guest.wait())
