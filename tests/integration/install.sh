#!/usr/bin/env bash
# Installs the servers that are missing: PostgreSQL from apt, SeaweedFS from conda-forge into $1.
set -euo pipefail

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && ! command -v initdb >/dev/null; then
  "$(dirname "$0")/../apt-install.sh" postgresql
fi

if ! command -v weed >/dev/null; then
  if ! command -v micromamba >/dev/null; then
    echo "The tests need SeaweedFS 4.18: put its weed on the PATH, or install micromamba." >&2
    exit 2
  fi
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge seaweedfs=4.18
fi
