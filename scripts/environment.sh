# Sourced by the scripts beside it.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# python_packages EXTRA: install opsx with that extra into .venv, and put that on PATH.
python_packages() {
    local venv=$root/.venv python=${PYTHON:-python3}
    if [ ! -x "$venv/bin/pip" ]; then
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "opsx needs Python 3.11 or later. Name one with PYTHON=/path/to/python." >&2
            exit 1
        fi
        "$python" -c 'import ensurepip' 2>/dev/null || system_packages python3-venv
        "$python" -m venv "$venv"
    fi
    export PATH=$venv/bin:$PATH
    if ! cmp -s "$root/pyproject.toml" "$venv/installed-$1"; then
        echo "Installing opsx[$1] into $venv" >&2
        python -m pip install --quiet --disable-pip-version-check --editable "$root[$1]"
        cp "$root/pyproject.toml" "$venv/installed-$1"
    fi
}

# system_packages NAME...: install those that are missing, on Debian and Ubuntu.
system_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here. Make sure that you have the equivalents of: $*" >&2
        return
    fi
    local name missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for name; do
        dpkg-query -Wf '${Status}' "$name" 2>/dev/null | grep -q 'ok installed' || missing+=("$name")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
    echo "Installing ${missing[*]}" >&2
    "${apt[@]}" update
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
}
