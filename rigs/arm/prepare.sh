#!/usr/bin/env bash
# Unpacks QEMU, conda-forge's arm64 Python and arm64 wheels of every dependency under build/arm, and writes
# build/arm/python to run them as a Pi 4's processor would. It needs apt and micromamba, but not root.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
arm=$checkout/build/arm
host_python=$checkout/.venv/bin/python
rm -rf "$arm"
mkdir -p "$arm"/{root/proc,site/penward}

unpack() { # ARCHITECTURE FOLDER PACKAGE...
    local state=$arm/apt-$1
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State=$state"
        -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends --yes "${@:3}"
    for package in "$state"/archives/*.deb; do dpkg -x "$package" "$2"; done
    rm -r "$state"
}
unpack "$(dpkg --print-architecture)" "$arm/qemu" qemu-user-static
unpack arm64 "$arm/root" libc6 libstdc++6 zlib1g
version=python$(cat "$checkout/.python-version")
CONDA_OVERRIDE_GLIBC=2.36 micromamba create --quiet --yes --platform linux-aarch64 --prefix "$arm/conda" \
    --override-channels --channel conda-forge "python=${version#python}"

# LLVM picks its instructions from this file, and would otherwise read the host's.
printf 'CPU implementer\t: 0x41\nCPU part\t: 0xd08\nFeatures\t: fp asimd crc32\n' >"$arm/root/proc/cpuinfo"

# Wheels only, for Raspberry Pi OS 12 (glibc 2.36): a dependency that a Pi would have to build fails here.
"$host_python" -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
    <"$checkout/pyproject.toml" >"$arm/requirements.txt"
"$host_python" -m pip install --quiet --no-compile --target "$arm/site" --only-binary=:all: \
    --python-version "${version#python}" --platform=manylinux2014_aarch64 --platform=manylinux_2_{17..36}_aarch64 \
    --requirement "$arm/requirements.txt" hypothesis matplotlib pytest pytest-timeout scikit-learn
ln -s -t "$arm/site/penward" "$checkout"/{drivers,edge,models}

# With this script as its argv[0], Python can start itself again without the kernel knowing arm64.
cat >"$arm/python" <<END
#!/bin/sh
export PYTHONHOME="$arm/conda" PYTHONPATH="$arm/site" NUMBA_CACHE_DIR="$arm/numba" OPENBLAS_NUM_THREADS=1
exec \${QEMU:-"$arm/qemu/usr/bin/qemu-aarch64-static"} -cpu cortex-a72 -L "$arm/root" -0 "$arm/python" \\
    "$arm/conda/bin/$version" "\$@"
END
chmod +x "$arm/python"
