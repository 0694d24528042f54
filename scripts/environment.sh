# Shared by `serve` and `test`: makes .venv, and installs the project there whenever what it depends on has changed.

cd "$(dirname "$0")/.."

if [ ! -e .venv/pyvenv.cfg ]; then
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11 python} ""; do
        if [ -z "$python" ]; then
            echo "Stridescope needs Python 3.11 or later. Install it, or name it in PYTHON." >&2
            exit 1
        fi
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    "$python" -m venv .venv || { rm -rf .venv; exit 1; }
fi
PATH="$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH"

# install_project NAME [PIP ARGUMENTS]
install_project() {
    stamp=".venv/installed-$1"
    shift
    wanted=$(cat pyproject.toml package-lock.json scripts/build.js scripts/libraries/* | cksum)
    if [ ! -d static/vendor ] || [ "$wanted" != "$(cat "$stamp" 2>/dev/null)" ]; then
        echo "Installing into .venv ..." >&2
        python -m pip install --quiet --disable-pip-version-check "$@"
        echo "$wanted" > "$stamp"
    fi
}
