#!/bin/sh
# Installs the test runners that tests/tools drives, under build/tools. With all in place, it starts no installer.
set -eu
cd "$(dirname "$0")/../.."

# A folder's `ready` file lists what was installed there, so a changed pin or an interrupted run installs again.
provide() {
    installer=$1 folder=$PWD/build/tools/$2
    shift 2
    if ! [ -f "$folder/ready" ] || [ "$(cat "$folder/ready")" != "$*" ]; then
        rm -rf "$folder"
        "$installer" "$folder" "$@"
        echo "$*" >"$folder/ready"
    fi
}

from_conda_forge() {
    command -v micromamba >/dev/null || {
        echo "Go and Node.js come from conda-forge. Install micromamba and try again." >&2
        exit 1
    }
    micromamba create --quiet --yes --channel conda-forge --prefix "$@"
}

from_npm() {
    npm install --silent --save-exact --ignore-scripts --no-audit --no-fund --prefix "$@"
}

provide from_conda_forge languages go-nocgo=1.26.3 nodejs=24.16.0
PATH=$PWD/build/tools/languages/bin:$PATH
provide from_npm vitest-3 vitest@3.2.7 @vitest/coverage-v8@3.2.7
provide from_npm vitest-5 vitest@5.1.2 @vitest/coverage-v8@5.1.2
provide from_npm jest-29 jest@29.7.0
provide from_npm jest-30 jest@30.5.2
