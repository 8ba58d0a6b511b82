#!/bin/sh
# Run the tests of Git work on conda-forge's current Git, and then every fault in every step.
# Arguments go to tests/faults/landings.py.
set -eu
cd "$(dirname "$0")/../.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
micromamba create --yes --quiet --prefix "$scratch/env" \
    --override-channels --channel conda-forge git >/dev/null
printf '#!/bin/sh\nexec "%s/env/bin/git" "$@"\n' "$scratch" >"$scratch/git"
chmod +x "$scratch/git"

# Tests build their PATH from nothing, so the new Git takes the place of the system's, for them only.
unshare -rm sh -ec '
    mount --bind "$0/git" "$(PATH=/bin:/usr/bin command -v git)"
    env -i PATH=/bin:/usr/bin git --version
    .venv/bin/pytest -q -rs tests/comms/work/*.py
    PYTHONPATH=.:tests .venv/bin/python tests/faults/landings.py "$@"
' "$scratch" "$@"
