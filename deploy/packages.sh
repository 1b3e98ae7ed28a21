# shellcheck shell=bash
# Sourced by the scripts that install what they need, on Debian or Ubuntu, and for a build on EL8 or EL9.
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

uses_dnf() {
    ! command -v apt-get >/dev/null && command -v dnf >/dev/null
}

# Most headers are in CRB, which is off by default and has other names on RHEL and on EL8.
# msgpack is in EPEL.
install_missing_rpms() {
    local wanted missing=() repositories
    for wanted; do
        rpm --quiet --query --whatprovides "$wanted" || missing+=("$wanted")
    done
    ((${#missing[@]} > 0)) || return 0
    if [[ ${missing[*]} == *msgpack* && -z $(as_root dnf -q repoquery msgpack-devel) ]]; then
        echo "Installing epel-release, for msgpack" >&2
        as_root dnf -q -y install epel-release >/dev/null
    fi
    mapfile -t repositories < <(as_root dnf -q repolist --disabled |
        awk '$1 ~ /^(crb|powertools|codeready-builder-for-rhel-[0-9]+-[^-]+-rpms)$/ { print "--enablerepo=" $1 }')
    echo "Installing ${missing[*]}" >&2
    as_root dnf -q -y "${repositories[@]}" install "${missing[@]}" >/dev/null
}

# The arguments are further packages, by this system's names.
install_agent_build_packages() {
    if uses_dnf; then
        install_missing_rpms gcc make cmake pkgconf-pkg-config librdkafka-devel msgpack-devel \
            libuv-devel inih-devel zlib-devel "$@"
        return
    fi
    install_missing gcc libc6-dev make cmake pkg-config librdkafka-dev \
        'libmsgpack-c-dev|libmsgpack-dev' libuv1-dev libinih-dev zlib1g-dev "$@"
}

# The same for both programs.
install_build_packages() {
    if uses_dnf; then
        install_agent_build_packages tzdata jansson-devel sqlite-devel libarchive-devel \
            libcurl-devel libmicrohttpd-devel "$@"
        return
    fi
    install_agent_build_packages tzdata libjansson-dev libsqlite3-dev libpq-dev libarchive-dev \
        libcurl4-openssl-dev libmicrohttpd-dev "$@"
}

# Sets `bin` to the folder of the programs. That is $IOPULSE_BIN, or else they are built.
provide_programs() {
    # shellcheck disable=SC2034 # the caller reads it
    bin=$(realpath -m -- "${IOPULSE_BIN:-build/bin}")
    [[ -z ${IOPULSE_BIN:-} ]] || return 0
    install_build_packages "$@"
    echo "Building into build/" >&2
    cmake -B build --log-level=WARNING >/dev/null
    cmake --build build --parallel "$(nproc)" --target iopulse iopulse-agent >/dev/null
}
