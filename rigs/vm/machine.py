"""Boots Debian's kernel under QEMU, on this machine's own files, and runs a shell script in it as root.

The guest sees the host's root read-only under a layer in memory, so the checkout and its environment are
where they always are. It has no network. The host needs qemu-system-x86, kmod and e2fsprogs, but not root.
"""

import os
import re
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

CHECKOUT = Path(__file__).resolve().parents[2]
UNPACKED = CHECKOUT / "build/vm"
GUEST_FILES = Path(__file__).with_name("guest")
BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay", "virtio_blk", "crc32c_generic", "ext4")
TOOLS_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


class Machine:
    """One boot. `script` starts in the checkout, and the machine powers off when it ends.

    `out` is a folder that the guest has at /out. `disk`, from `make_disk`, is mounted at /disk and outlives
    the machine. With `systemd`, that is process 1 and the script is a unit, started after basic.target.
    """

    def __init__(
        self, script: str, *, systemd: bool = False, disk: Path | None = None, memory_mb: int = 2048
    ) -> None:
        self._script, self._systemd, self._disk, self._memory_mb = script, systemd, disk, memory_mb
        self.console = ""

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="penward-vm-")))
            self.out = folder / "out"
            self.out.mkdir()
            (self.out / "script").write_text(f"cd {shlex.quote(str(CHECKOUT))}\n{self._script}\n")
            command = self._command(_kernel_version(), folder)
            self._qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            cleanup.enter_context(self._qemu)
            cleanup.callback(self.power_off)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def wait_for(self, pattern: str, timeout_s: float = 600) -> re.Match[str]:
        """Return once the console, which is also printed, shows this regular expression."""
        deadline = time.monotonic() + timeout_s
        while not (found := re.search(pattern, self.console)):
            if not self._read_console(deadline):
                raise EOFError(f"the guest stopped without printing {pattern!r}")
        return found

    def wait(self, timeout_s: float = 900) -> int:
        """The script's exit status, once the machine is off."""
        deadline = time.monotonic() + timeout_s
        while self._read_console(deadline):
            pass
        if not (self.out / "status").exists():
            raise EOFError("the guest stopped before its script ended")
        return int((self.out / "status").read_text())

    def power_off(self) -> None:
        """Pull the plug: whatever the guest has not yet sent to its disk is lost."""
        self._qemu.kill()
        self._qemu.wait()

    def _read_console(self, deadline: float) -> bool:
        assert self._qemu.stdout
        if not select.select([self._qemu.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
            raise TimeoutError("the guest took too long")
        data = os.read(self._qemu.stdout.fileno(), 65_536)
        text = data.decode(errors="replace").replace("\r", "")
        self.console += text
        print(text, end="", flush=True)
        return bool(data)

    def _command(self, version: str, folder: Path) -> list[str]:
        options = "console=ttyS0 quiet loglevel=3 panic=-1"
        if self._systemd:
            options += " rig=systemd systemd.unit=rig.target systemd.show_status=0"
        share = "local,security_model=none,multidevs=remap"
        return [
            *shlex.split("qemu-system-x86_64 -accel tcg -cpu max -smp 1 -nic none -no-reboot"),
            *shlex.split(f"-m {self._memory_mb} -display none -monitor none -serial stdio"),
            *("-kernel", f"{UNPACKED}/kernel/boot/vmlinuz-{version}", "-append", options),
            *("-initrd", str(_make_initramfs(version, folder))),
            *("-virtfs", f"{share},path=/,mount_tag=root,readonly=on"),
            *("-virtfs", f"{share},path={self.out},mount_tag=out"),
            *(("-drive", f"file={self._disk},format=raw,if=virtio") if self._disk else ()),
        ]


def make_disk(path: Path, megabytes: int = 256) -> Path:
    """An empty ext4 disk."""
    _run("mkfs.ext4", "-q", "-F", path, f"{megabytes}M")
    return path


def _kernel_version() -> str:
    if not UNPACKED.is_dir():
        _unpack_packages()
    return next((UNPACKED / "kernel/lib/modules").iterdir()).name


def _unpack_packages() -> None:
    print("Fetching Debian's kernel, busybox and udev.", file=sys.stderr)
    kernel = re.findall(r"Depends: (linux-image-\S+)", _run("apt-cache", "depends", "linux-image-amd64"))[0]
    UNPACKED.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=UNPACKED.parent) as scratch:
        tree = Path(scratch, "vm")
        tree.mkdir()
        for name, package in (("kernel", kernel), ("busybox", "busybox-static"), ("udev", "udev")):
            _run("apt-get", "download", package, cwd=scratch)
            _run("dpkg", "-x", next(Path(scratch).glob(f"{package}_*.deb")), tree / name)
        _run("depmod", "-b", tree / "kernel", kernel.removeprefix("linux-image-"))
        tree.rename(UNPACKED)


def _make_initramfs(version: str, folder: Path) -> Path:
    tree = Path(shutil.copytree(GUEST_FILES, folder / "initramfs"))
    busybox = shutil.copy(UNPACKED / "busybox/bin/busybox", tree)
    (tree / "unpacked").write_text(str(UNPACKED))
    (tree / "modules").mkdir()
    needed = _run("modprobe", "-d", UNPACKED / "kernel", "-S", version, "--show-depends", "-a", *BOOT_MODULES)
    for order, module in enumerate(dict.fromkeys(re.findall(r"^insmod (.+\.ko)", needed, re.MULTILINE))):
        shutil.copy(module, tree / f"modules/{order:02}.ko")
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    _run(busybox, "cpio", "-o", "-H", "newc", "-F", folder / "initrd", cwd=tree, text=names)
    return folder / "initrd"


def _run(*command: str | Path, cwd: str | Path | None = None, text: str = "") -> str:
    environment = {**os.environ, "PATH": TOOLS_PATH}
    return subprocess.check_output(command, cwd=cwd, input=text, text=True, env=environment)
