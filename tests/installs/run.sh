#!/bin/sh
# Install a wheel of the last commit as a user would, and use it: two terminals, the demo, doctor.
#
#     tests/installs/run.sh 3.14           on conda-forge's Python 3.14
#     tests/installs/run.sh 3.13 lowest    with every dependency at its lowest allowed version
set -eu
cd "$(dirname "$0")/../.."
version=$1

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet . "$scratch/source"
micromamba create --yes --quiet --prefix "$scratch/python" \
    --override-channels --channel conda-forge "python=$version" pip >/dev/null
python=$scratch/python/bin/python
pip="$python -m pip --quiet --disable-pip-version-check"

$pip wheel --no-deps --wheel-dir "$scratch" "$scratch/source"
rm -rf "$scratch/source"
touch "$scratch/floors"
if [ "${2:-}" = lowest ]; then
    "$python" - >"$scratch/floors" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["net"]:
    print(requirement.partition(",")[0].replace(">=", "=="))
PYTHON
fi
$pip install --root-user-action ignore --constraint "$scratch/floors" \
    "$(echo "$scratch"/comms-*.whl)[net]" hypothesis pyte pytest pytest-asyncio pytest-timeout

echo "Python $("$python" -V | cut -d' ' -f2) from conda-forge, ${2:-newest} dependencies"
for command in demo doctor; do
    (cd "$scratch" && env -i HOME="$scratch" TMPDIR="$scratch" PATH=/usr/bin:/bin \
        python/bin/comms $command </dev/null >output 2>&1) || { cat "$scratch/output"; exit 1; }
done
# Without the checkout's root on the path, `comms` is the wheel's.
"$python" -P -m pytest -q -p no:cacheprovider -o pythonpath=tests \
    tests/ui/cli/test_exchange.py tests/ui/render tests/comms/client
