#!/bin/sh
# Installs what the end-to-end tests need. With all of it in place, it starts no installer.
set -eu
cd "$(dirname "$0")/../.."

PLATFORM=linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
CLIENTS="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 @github/copilot@1.0.102"
CLIENTS="$CLIENTS @qwen-code/qwen-code@0.24.4 opencode-$PLATFORM@1.19.5"
NODE=nodejs=24.16.0 # Qwen Code needs a later one than Debian has
ACTIONLINT=actionlint=1.7.12
PEERS="pre-commit==4.7.0 poetry==2.5.3 prek==0.5.10 uv==0.13.8" # prek would download a uv of its own

has() {
    PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null
}

# A folder's `ready` file lists what was installed there, so a changed pin or an interrupted run installs again.
holds() {
    [ -f "$1/ready" ] && [ "$(cat "$1/ready")" = "$2" ]
}

has micromamba || {
    echo "The agent clients' Node.js, and actionlint, come from conda-forge. Install micromamba and try again." >&2
    exit 1
}

missing=
has ip || missing="$missing iproute2"
has chromium || missing="$missing chromium"
if [ -n "$missing" ]; then
    if [ "$(id -u)" != 0 ] || ! has apt-get; then
        echo "Install these and try again (on Debian, with apt-get install):$missing" >&2
        exit 1
    fi
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
fi

if ! holds build/clients/node "$NODE"; then
    micromamba create --quiet --yes --prefix "$PWD/build/clients/node" --override-channels --channel conda-forge "$NODE"
    echo "$NODE" >build/clients/node/ready
fi
PATH=$PWD/build/clients/node/bin:$PATH

if ! holds build/actionlint "$ACTIONLINT"; then
    micromamba create --quiet --yes --prefix "$PWD/build/actionlint" --override-channels --channel conda-forge "$ACTIONLINT"
    echo "$ACTIONLINT" >build/actionlint/ready
fi

if ! holds build/clients "$CLIENTS"; then
    # No package's script is run: the tests start each binary where its platform package has it.
    # shellcheck disable=SC2086
    npm install --prefix build/clients --save-exact --ignore-scripts --no-audit --no-fund $CLIENTS
    echo "$CLIENTS" >build/clients/ready
fi

if ! holds build/peers "$PEERS"; then
    "${PYTHON:-python3}" -m venv build/peers
    # shellcheck disable=SC2086
    build/peers/bin/python -m pip install --quiet --disable-pip-version-check $PEERS
    echo "$PEERS" >build/peers/ready
fi

# The peers build this package for themselves. With these wheels at hand, they do so with no network.
needs=$(build/peers/bin/python -c '
import pathlib, tomllib
settings = tomllib.loads(pathlib.Path("pyproject.toml").read_text())
print(*settings["build-system"]["requires"], *settings["project"]["dependencies"], sep="\n")')
if ! holds build/wheels "$needs"; then
    echo "$needs" | build/peers/bin/python -m pip wheel --quiet --disable-pip-version-check -w build/wheels -r /dev/stdin
    echo "$needs" >build/wheels/ready
fi
