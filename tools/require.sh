#!/bin/sh
# Installs those of the named Debian packages that are missing. Elsewhere it only names them.
set -eu
if ! command -v dpkg-query >/dev/null; then
  echo "This check needs your system's equivalents of: $*" >&2
  exit 0
fi
missing=
for package; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0
if [ "$(id -u)" != 0 ]; then
  echo "Run this first: sudo apt-get install$missing" >&2
  exit 1
fi
apt-get update -qq
# shellcheck disable=SC2086
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
