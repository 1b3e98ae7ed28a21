# shellcheck shell=bash
# Sourced by the scripts that install what they need, on Debian or Ubuntu.
export LC_MESSAGES=C LANGUAGE=

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# Each argument is a package, or "new|old" for one that was renamed.
install_missing() {
    if ! command -v apt-get >/dev/null; then
        echo "Not Debian or Ubuntu, so nothing is installed. Needed are the likes of: $*" >&2
        return
    fi
    local wanted missing=() packages=()
    for wanted; do
        is_installed "${wanted%|*}" || { [[ $wanted == *'|'* ]] && ! is_offered "${wanted%|*}" &&
            is_installed "${wanted#*|}"; } || missing+=("$wanted")
    done
    ((${#missing[@]} > 0)) || return 0
    as_root apt-get update -qq
    for wanted in "${missing[@]}"; do
        if is_offered "${wanted%|*}"; then packages+=("${wanted%|*}"); else packages+=("${wanted#*|}"); fi
    done
    echo "Installing ${packages[*]}" >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "${packages[@]}" >/dev/null
}

is_offered() {
    [[ $(apt-cache policy "$1" 2>/dev/null) =~ Candidate:\ [0-9] ]]
}

install_build_packages() {
    install_missing gcc libc6-dev make cmake pkg-config tzdata librdkafka-dev \
        'libmsgpack-c-dev|libmsgpack-dev' libuv1-dev libinih-dev libjansson-dev libsqlite3-dev \
        libpq-dev libarchive-dev libcurl4-openssl-dev libmicrohttpd-dev "$@"
}
