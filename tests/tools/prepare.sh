#!/bin/sh
# Installs the test runners that tests/tools drives, under build/tools. With all in place, it starts no installer.
# Cargo is the machine's own.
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
        echo "Go, Node.js and nextest come from conda-forge. Install micromamba and try again." >&2
        exit 1
    }
    micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}

from_npm() {
    npm install --silent --save-exact --ignore-scripts --no-audit --no-fund --prefix "$@"
}

from_pypi() {
    environment=$1
    shift
    "${PYTHON:-python3}" -m venv "$environment"
    "$environment/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# The tests share this cache, so that none of them compiles the standard library within a turn's budget.
go_cache() {
    module=$(mktemp -d)
    printf 'module warm\n' >"$module/go.mod"
    printf 'package warm\n\nimport "testing"\n\nfunc TestNothing(t *testing.T) {}\n' >"$module/warm_test.go"
    GOCACHE=$1 GOPROXY=off go test -C "$module" >/dev/null
    rm -r "$module"
}

has_debian_postgresql() {
    set -- /usr/lib/postgresql/*/bin/initdb
    [ -x "$1" ]
}

provide from_conda_forge languages go-nocgo=1.26.3 nodejs=24.16.0
provide from_conda_forge nextest cargo-nextest=0.9.132
has_debian_postgresql || provide from_conda_forge postgresql postgresql

provide from_pypi python Django==5.2.20 freezegun==1.5.5 'psycopg[binary]==3.3.11' pytest==9.2.0 pytest-cov==7.1.0 \
    pytest-django==4.14.0 pytest-randomly==5.1.0 pytest-regressions==3.0.0 pytest-testmon==2.4.2 pytest-xdist==3.9.0 \
    syrupy==8.0.1 tblib==3.2.2

PATH=$PWD/build/tools/languages/bin:$PATH
provide go_cache go-cache "$(go version)"
provide from_npm vitest-2 vitest@2.1.9 @vitest/coverage-v8@2.1.9
provide from_npm vitest-3 vitest@3.2.7 @vitest/coverage-v8@3.2.7
provide from_npm vitest-5 vitest@5.1.2 @vitest/coverage-v8@5.1.2
provide from_npm jest-29 jest@29.7.0
provide from_npm jest-30 jest@30.5.2
provide from_npm ts-jest jest@30.5.2 ts-jest@29.4.15 ts-node@10.9.2 typescript@5.9.3
