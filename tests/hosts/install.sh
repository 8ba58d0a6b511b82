#!/bin/sh
# Install the pinned agent hosts into .hosts/, with a Node that is new enough for Pi.
set -eu

PACKAGES="@earendil-works/pi-coding-agent@1.10.0 @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3"

hosts=$(cd "$(dirname "$0")/../.." && pwd)/.hosts

new_enough() {
    "$1" -e 'const [major, minor] = process.versions.node.split(".").map(Number);
             process.exit(major > 22 || (major === 22 && minor >= 19) ? 0 : 1)' 2>/dev/null
}

if [ "$(cat "$hosts/ready" 2>/dev/null)" = "$PACKAGES" ] && new_enough "$hosts/bin/node"; then
    exit 0
fi
rm -f "$hosts/ready"
mkdir -p "$hosts/bin"

if ! new_enough node; then
    if ! new_enough "$hosts/node/bin/node"; then
        if ! command -v micromamba >/dev/null; then
            echo "Pi needs Node 22.19 or newer. Put that, or micromamba, on PATH." >&2
            exit 1
        fi
        micromamba create --yes --quiet --prefix "$hosts/node" \
            --override-channels --channel conda-forge 'nodejs>=22.19,<23'
    fi
    PATH=$hosts/node/bin:$PATH
fi

# shellcheck disable=SC2086
npm install --prefix "$hosts" --no-package-lock --no-audit --no-fund --save-exact $PACKAGES

# Tests put only this folder on PATH. A version manager's shim would need the real home.
ln -sf "$(node -p process.execPath)" "$hosts/bin/node"
for host in pi claude codex; do
    ln -sf "../node_modules/.bin/$host" "$hosts/bin/$host"
done
echo "$PACKAGES" >"$hosts/ready"
