#!/bin/sh
# Installs jest with TypeScript under build/tools, after prepare.sh has installed Node.js there.
set -eu
cd "$(dirname "$0")/../.."

folder=$PWD/build/tools/ts-jest
packages="jest@30.5.2 ts-jest@29.4.15 ts-node@10.9.2 typescript@5.9.3"
PATH=$PWD/build/tools/languages/bin:$PATH

# The file `ready` lists what was installed, so a changed pin or an interrupted run installs again.
if ! [ -f "$folder/ready" ] || [ "$(cat "$folder/ready")" != "$packages" ]; then
    rm -rf "$folder"
    # shellcheck disable=SC2086
    npm install --silent --save-exact --ignore-scripts --no-audit --no-fund --prefix "$folder" $packages
    echo "$packages" >"$folder/ready"
fi
