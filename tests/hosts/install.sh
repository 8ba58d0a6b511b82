#!/bin/sh
# Install the pinned agent hosts into .hosts/, with a Node that is new enough for Pi.
set -eu

# Each is PROGRAM=PACKAGE@VERSION.
PINS="
pi=@earendil-works/pi-coding-agent@1.10.0
claude=@anthropic-ai/claude-code@2.1.358
codex=@openai/codex@0.177.3
opencode=opencode-ai@1.19.5
copilot=@github/copilot@1.0.102
qwen=@qwen-code/qwen-code@0.24.4
gemini=@google/gemini-cli@0.72.0
"
# It has the same command as version 1, so it gets a folder of its own.
OPENCODE2=opencode=@opencode/cli@2.2.5

hosts=$(cd "$(dirname "$0")/../.." && pwd)/.hosts

new_enough() {
    "$1" -e 'const [major, minor] = process.versions.node.split(".").map(Number);
             process.exit(major > 22 || (major === 22 && minor >= 19) ? 0 : 1)' 2>/dev/null
}

# Each host is judged alone, so checkouts that share .hosts/ and pin different sets leave each
# other's hosts in place. A host's link is made last, and so proves that its install ended.
installed() { # FOLDER PIN
    package=${2#*=}
    [ -x "$1/bin/${2%%=*}" ] && grep -qF "\"${package%@*}\": \"${package##*@}\"" "$1/package.json"
}

add() { # FOLDER PIN...
    folder=$1
    shift
    packages=
    mkdir -p "$folder/bin"
    for pin; do
        rm -f "$folder/bin/${pin%%=*}"
        packages="$packages ${pin#*=}"
    done
    # shellcheck disable=SC2086
    npm install --prefix "$folder" --no-package-lock --no-audit --no-fund --save-exact $packages
    for pin; do
        ln -s "../node_modules/.bin/${pin%%=*}" "$folder/bin/${pin%%=*}"
    done
}

missing=
for pin in $PINS; do
    installed "$hosts" "$pin" || missing="$missing $pin"
done
if [ -z "$missing" ] && installed "$hosts/opencode2" $OPENCODE2 && new_enough "$hosts/bin/node"; then
    exit 0
fi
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

# Tests put only the bin folders on PATH. A version manager's shim would need the real home.
ln -sf "$(node -p process.execPath)" "$hosts/bin/node"
# shellcheck disable=SC2086
[ -z "$missing" ] || add "$hosts" $missing
installed "$hosts/opencode2" $OPENCODE2 || add "$hosts/opencode2" $OPENCODE2
