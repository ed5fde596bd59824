"""Count the arm64 instructions of `model.verify` and of dtaidistance's five calls, on real signatures.

dtaidistance has no arm64 wheel, so its C is built here and called with no Python wrapper, which favours it.
"""

import ctypes
import os
import pickle
import platform
import subprocess
import sys
import tarfile
from pathlib import Path

from penward.models import WriterModel, dtw, enrol

ARM = Path("build/arm").resolve()
CASES, PEER, PLUGIN = ARM / "cases", ARM / "dtaidistance.so", ARM / "count.so"
JOBS = ("model.verify", "dtaidistance's five calls", "five calls of dtw")
_SETTINGS_BYTES = 128  # dtaidistance's defaults are all zeros


def build() -> None:
    download = ["download", "--quiet", "--no-deps", "--no-binary", "dtaidistance", "dtaidistance==2.5.1"]
    subprocess.run([sys.executable, "-m", "pip", *download, "--dest", ARM], check=True)
    with tarfile.open(ARM / "dtaidistance-2.5.1.tar.gz") as archive:
        archive.extractall(ARM, filter="data")
    sources = [next(ARM.glob(f"dtaidistance-*/src/*/*/dd_{name}.c")) for name in ("dtw", "ed", "globals")]
    flags = ["-shared", "-fPIC", "-O3", "-DNDEBUG", "-o"]
    subprocess.run(["aarch64-linux-gnu-gcc", "-mcpu=cortex-a72", *flags, PEER, *sources, "-lm"], check=True)
    subprocess.run(["gcc", *flags, PLUGIN, Path(__file__).with_name("count.c")], check=True)


def count() -> None:
    from benchmarks.speed import real
    from penward.models.evaluation.profile import pad_profile

    cases = []
    for signatures in real.writers():
        padded = list(map(pad_profile, signatures[:5] + signatures[10:11]))
        cases.append((enrol(padded[:5]).to_bytes(), padded[5], list(map(real.seven_channels, padded))))
    CASES.write_bytes(pickle.dumps(cases))
    # Only the QEMU that is linked dynamically loads plugins.
    counting = os.environ | {"QEMU": f"qemu-aarch64 -plugin {PLUGIN}"}
    counts = subprocess.check_output([ARM / "python", "-m", __spec__.name], env=counting).split()
    means = [int(each) / len(cases) for each in counts[-len(JOBS) :]]
    for job, mean in zip(JOBS, means, strict=True):
        print(
            f"{job}: {mean / 1e6:.2f} million instructions. The peer has {means[1] / mean:.1f} times as many"
        )


def emulated() -> None:
    peer, settings = ctypes.CDLL(PEER).dtw_distance_ndim, ctypes.create_string_buffer(_SETTINGS_BYTES)
    peer.argtypes = [ctypes.c_void_p, ctypes.c_ssize_t] * 2 + [ctypes.c_int, ctypes.c_void_p]
    peer.restype = ctypes.c_double
    cases = pickle.loads(CASES.read_bytes())
    models = [(WriterModel.from_bytes(stored), query) for stored, query, _ in cases]
    pairs = [(reference, channels[-1]) for *_, channels in cases for reference in channels[:-1]]
    for _ in range(2):  # the first round compiles, and measures the references
        os.getppid()
        for model, query in models:
            model.verify(query)
        os.getppid()
        theirs = [peer(a.ctypes.data, len(a), b.ctypes.data, len(b), a.shape[1], settings) for a, b in pairs]
        os.getppid()
        ours = [dtw(a, b) for a, b in pairs]
        os.getppid()
    assert all(abs(own / other - 1) < 1e-4 for own, other in zip(ours, theirs, strict=True))


if __name__ == "__main__":
    if platform.machine() == "aarch64":
        emulated()
    else:
        build()
        count()
