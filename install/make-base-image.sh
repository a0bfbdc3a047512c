#!/usr/bin/env bash
# Make a base image from Debian's packages, where no image registry can be reached.
# Usage, as root and with debootstrap installed: make-base-image.sh [NAME [DEBIAN_MIRROR]]
set -euo pipefail

name=${1:-annmark-base}
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

# Debian 12 has Python 3.11, the newest for which diskannpy is built.
debootstrap --variant=minbase --include=python3,python3-venv,python3-dev,g++,ca-certificates \
    bookworm "$root" ${2:+"$2"} >&2
rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/usr/share/{doc,man,locale}
tar --create --directory "$root" . |
    docker import --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' - "$name"
echo "Next: annmark install --isolation docker --base-image $name" >&2
