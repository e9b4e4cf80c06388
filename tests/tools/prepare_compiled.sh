#!/bin/sh
# Installs cargo-nextest under build/tools. Cargo itself is the machine's own.
set -eu
cd "$(dirname "$0")/../.."

folder=$PWD/build/tools/nextest
pin=cargo-nextest=0.9.132
if ! [ -f "$folder/ready" ] || [ "$(cat "$folder/ready")" != "$pin" ]; then
    rm -rf "$folder"
    micromamba create --quiet --yes --channel conda-forge --prefix "$folder" "$pin"
    echo "$pin" >"$folder/ready"
fi
