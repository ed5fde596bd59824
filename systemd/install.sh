#!/bin/bash
# Installs this checkout as a service, or upgrades to it. Settings and state are kept.
#
#   sudo systemd/install.sh              one terminal: penward.service
#   sudo systemd/install.sh left right   a terminal for each pad: penward@left, penward@right
set -euo pipefail
shopt -s nullglob
umask 022

checkout=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
current=/opt/penward/current
python=python$(cat "$checkout/.python-version")

refuse() {
    echo "install.sh: $*" >&2
    exit 2
}

check_python() {
    local home
    home=$("$python" -c 'import os, sys; print(os.path.realpath(sys.base_prefix))' 2>/dev/null) ||
        refuse "Penward needs $python on root's PATH: install it, and run this again"
    [[ $home != /home/* && $home != /root/* ]] ||
        refuse "$python is in $home, which the service cannot see: install it under /opt or /usr/local"
}

check_machine() {
    # Not `uname -m`: 32-bit Raspberry Pi OS runs on a 64-bit kernel.
    [ "$(getconf LONG_BIT)" = 64 ] ||
        refuse "this system is 32-bit, and numba has no build for it: use 64-bit Raspberry Pi OS"
    check_python
    [ "$(id -u)" = 0 ] || refuse "run this with sudo"
    [ -d /run/systemd/system ] || refuse "systemd is not running: without it, use \`pip install .\`"
    if [ ! -w /opt ] || [ "$(findmnt --noheadings --output SOURCE /)" = overlayroot ]; then
        refuse "the root is read-only, so nothing would last: make it writable, reboot, and run this again"
    fi
}

install_packages() {
    local missing=()
    "$python" -c 'import ensurepip' 2>/dev/null || missing+=("$python-venv")
    # For the prompt on a pad's screen: Pillow's own font has no € or £.
    [ -e /usr/share/fonts/truetype/dejavu/DejaVuSans.ttf ] || missing+=(fonts-dejavu-core)
    [ ${#missing[@]} = 0 ] || { apt-get update && apt-get install --yes "${missing[@]}"; }
}

# The release is built beside the one in use, so that a failure here leaves the terminal working.
build_release() {
    "$python" -m venv --clear "$release"
    # From a copy, as the build would leave root's files in the checkout.
    mkdir "$release/source" "$release/kernels"
    cp -R "$checkout"/{pyproject.toml,README.md,drivers,edge,models} "$release/source"
    "$release/bin/pip" install --only-binary :all: "$release/source[plot]"
    rm -r "$release/source"
    cp -R "$checkout/docs" "$release"
    echo "Compiling the kernels and trying a signature. This takes some minutes on a small board."
    NUMBA_CACHE_DIR=$release/kernels "$release/bin/python" -P "$checkout/systemd/rehearse.py"
    chmod -R a+rX "$release"
}

install_system_files() {
    getent group penward >/dev/null || groupadd --system penward
    getent passwd penward >/dev/null ||
        useradd --system --gid penward --home-dir /nonexistent --shell /usr/sbin/nologin penward
    install -d /etc/penward
    cd "$checkout/systemd"
    install -D -m 644 -t /etc/udev/rules.d 70-penward.rules
    install -D -m 644 -t /etc/systemd/system penward.service penward@.service
    install -D -m 644 -t /etc/systemd/system/penward@.service.d penward@.service.d/*.conf
}

# Random, because two terminals with one name push each other off the broker, and new boards share a host name.
new_terminal_name() {
    echo "till-$(od --address-radix=n --read-bytes=4 --format=x4 /dev/urandom | tr -d ' ')"
}

first_settings() {
    local unit=$1 terminal=$2
    sed "s|till-1|$terminal|; s|/var/lib/penward|/var/lib/$unit|" "$checkout/systemd/penward.toml"
}

add_terminal() {
    local unit=$1 terminal=$2
    local settings=/etc/penward/$unit.toml
    if [ ! -e "$settings" ]; then
        first_settings "$unit" "$terminal" | install -m 640 -g penward /dev/stdin "$settings"
        new_terminals+=("$terminal")
    fi
    systemctl enable --no-reload "$unit.service"
}

apply_udev_rules() {
    udevadm control --reload
    udevadm trigger --settle --subsystem-match={hid,hidraw,input,tty}
}

switch_to_release() {
    sync
    ln -sfn "$release" "$current"
    ln -sfn "$current/bin/penward" /usr/local/bin/penward
    sync
    apply_udev_rules
    systemctl daemon-reload
    systemctl try-restart 'penward*.service'
    for enabled in /etc/systemd/system/multi-user.target.wants/penward*.service; do
        systemctl start "${enabled##*/}"
    done
}

# The tests load the functions above, and stop here.
[ "${BASH_SOURCE[0]}" = "$0" ] || return 0

for name in "$@"; do
    [[ $name =~ ^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$ ]] ||
        refuse "usage: sudo $0 [NAME]..., where a terminal's NAME has only letters, digits, - and _"
done
check_machine

release=/opt/penward/a
[ "$(readlink "$current")" != "$release" ] || release=/opt/penward/b
new_terminals=()
install_packages
build_release
install_system_files
[ $# != 0 ] || [ -e "$current" ] || add_terminal penward "$(new_terminal_name)"
for name in "$@"; do
    add_terminal "penward@$name" "$name"
done
switch_to_release

cat <<END

Penward is installed. Its settings are in /etc/penward.
To use its commands without sudo, run \`sudo adduser ${SUDO_USER:-USER} penward\` and log in again.
Then \`penward doctor\` checks the pad and the broker.
END
for terminal in "${new_terminals[@]}"; do
    echo "The new terminal is named $terminal, so its MQTT topics are under penward/$terminal/."
done
