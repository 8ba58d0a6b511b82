#!/bin/sh
# Run the host tests where only loopback exists. Arguments go to pytest, so `-k NAME` picks tests.
set -eu
cd "$(dirname "$0")/../.."
tests/hosts/install.sh

# Claude Code refuses its bypass mode to root, so the tests run without privileges: as the caller
# again once the network is set up, or as nobody when the caller is root.
nobody="setpriv --reuid=65534 --regid=65534 --clear-groups"
if [ "$(id -u)" != 0 ]; then
    isolate=-rn user="unshare --map-user=$(id -u) --map-group=$(id -g)"
elif $nobody sh -c '"$0/.venv/bin/python" -c "" && "$0/.hosts/bin/node" -e ""' "$PWD" 2>&-; then
    isolate=-n user=$nobody
else
    echo "Running as root, which alone can use this Python or Node: no bypass mode in Claude Code." >&2
    isolate=-n user=
fi

# `ip` is often in an sbin folder that is not on a user's PATH.
# shellcheck disable=SC2086
exec unshare "$isolate" sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' sh \
    $user .venv/bin/pytest -p no:cacheprovider \
    -o addopts=--import-mode=importlib -o testpaths=tests/hosts "$@"
