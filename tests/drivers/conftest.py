import pytest

from penward.drivers import input_events as ev


class FakeSystem:
    """The parts of /sys, /dev and /proc that discovery reads. `make test-vm` reads real ones."""

    def __init__(self, root):
        self.root = root

    def write(self, folder, **files):
        for name, content in files.items():
            path = self.root / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())

    def usb(self, port, vendor, product, name, **more):
        self.write(f"sys/bus/usb/devices/{port}", idVendor=vendor, idProduct=product, product=name, **more)

    def hidraw(self, number, vendor, product, descriptor, port="1-1"):
        uevent = (
            f"HID_ID=0003:0000{vendor}:0000{product}\nHID_NAME=Pad\x1b {number}\nHID_PHYS=usb-{port}/input0"
        )
        self.write(f"sys/class/hidraw/hidraw{number}/device", uevent=uevent, report_descriptor=descriptor)
        self.write("dev", **{f"hidraw{number}": ""})

    def event(self, number, vendor, product, keys, axes=(ev.ABS_X, ev.ABS_Y, ev.ABS_PRESSURE), port="1-1"):
        device = f"sys/class/input/event{number}/device"
        self.write(device, name=f"Input {number}", phys=f"usb-{port}/input1", properties=0)
        self.write(f"{device}/id", bustype="0003", vendor=vendor, product=product)
        self.write(f"{device}/capabilities", key=_bitmap(keys), abs=_bitmap(axes))
        self.write("dev/input", **{f"event{number}": ""})

    def serial(self, number, serial_number):
        self.usb(f"2-{number}", "0403", "6001", "FT232R", serial=serial_number)
        interface = self.root / f"sys/bus/usb/devices/2-{number}/2-{number}:1.0"
        entry, links = self.root / f"sys/class/tty/ttyUSB{number}", self.root / "dev/serial/by-id"
        for folder in (interface, entry, links):
            folder.mkdir(parents=True, exist_ok=True)
        (entry / "device").symlink_to(interface)
        self.write("dev", **{f"ttyUSB{number}": ""})
        (links / f"usb-{serial_number}").symlink_to(f"../../ttyUSB{number}")
        return str(links / f"usb-{serial_number}")


def _bitmap(bits):
    value = sum(1 << bit for bit in bits)
    return " ".join(f"{value >> shift & 2**64 - 1:x}" for shift in range(max(bits) // 64 * 64, -1, -64))


@pytest.fixture
def system(tmp_path):
    return FakeSystem(tmp_path)
