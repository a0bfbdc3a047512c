#!/usr/bin/env bash
# Install annmark from this checkout into .venv, then run a command from there.
# Usage: install/setup.sh [COMMAND...]     Set PYTHON to choose the interpreter.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv

if ! cmp -s "$root/pyproject.toml" "$venv/installed.toml"; then
    echo "Installing annmark into $venv" >&2
    "${PYTHON:-python3}" -m venv "$venv"
    "$venv/bin/pip" install --quiet --no-compile --editable "$root[test]" >&2
    cp "$root/pyproject.toml" "$venv/installed.toml"
fi
PATH=$venv/bin:$PATH exec "${@:-true}"
