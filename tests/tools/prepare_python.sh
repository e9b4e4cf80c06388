#!/bin/sh
# Installs Django and the pytest plugins that tests/tools drives, under build/tools/python. With all in place, it starts
# no installer.
set -eu
cd "$(dirname "$0")/../.."

folder=$PWD/build/tools/python
set -- Django==5.2.20 freezegun==1.5.5 'psycopg[binary]==3.3.11' pytest==9.2.0 pytest-cov==7.1.0 pytest-django==4.14.0 \
    pytest-randomly==5.1.0 pytest-regressions==3.0.0 pytest-testmon==2.4.2 pytest-xdist==3.9.0 syrupy==8.0.1 tblib==3.2.2

# The file `ready` lists what was installed, so a changed pin or an interrupted run installs again.
if ! [ -f "$folder/ready" ] || [ "$(cat "$folder/ready")" != "$*" ]; then
    rm -rf "$folder"
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet "$@"
    echo "$*" >"$folder/ready"
fi

# PostgreSQL is Debian's if that is installed, and otherwise conda-forge's.
for initdb in /usr/lib/postgresql/*/bin/initdb build/tools/postgresql/bin/initdb; do
    [ -x "$initdb" ] && exit 0
done
micromamba create --quiet --yes --channel conda-forge --prefix "$PWD/build/tools/postgresql" postgresql
