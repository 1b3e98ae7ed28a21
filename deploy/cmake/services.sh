#!/bin/sh
# What the packages do around their files. They start nothing, because no broker is known yet.
set -e

# installed USER UNIT...: an upgrade restarts what was running.
installed() {
    getent passwd "$1" >/dev/null ||
        useradd --system --user-group --no-create-home --home-dir / --shell /usr/sbin/nologin "$1"
    shift
    [ -d /run/systemd/system ] || return 0
    systemctl daemon-reload || true
    systemctl --no-block try-restart "$@" || true
}

# removing WHY UNIT...: "remove" is dpkg's word and 0 is rpm's. The user and the data stay.
removing() {
    [ "$1" = remove ] || [ "$1" = 0 ] || return 0
    shift
    for unit; do
        systemctl --quiet disable "$unit" 2>/dev/null || true
        # A template stands for all its instances.
        [ ! -d /run/systemd/system ] || systemctl stop "$(echo "$unit" | sed 's/@/@*/')" || true
    done
}
