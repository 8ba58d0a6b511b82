"""Shell completion. The scripts are thin: they ask `comms complete` for the candidates."""

from __future__ import annotations

import contextlib
from argparse import SUPPRESS, Namespace

from comms.client.blocking import Client
from comms.protocol.errors import CommsError
from comms.protocol.records import Peer

from ..render import lists
from .command import arg, command
from .run import Run
from .table import COMMANDS, GROUPS, load

SCRIPTS = {
    "bash": """\
_comms() {
    local IFS=$'\\n'
    COMPREPLY=($(comms complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _comms comms""",
    "zsh": """\
#compdef comms
_comms() {
    local -a found
    found=(${(f)"$(comms complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
compdef _comms comms""",
    "fish": """\
function __comms_complete
    set -l word (commandline -ct)
    set -l found (comms complete -- (commandline -opc)[2..] "$word" 2>/dev/null)
    if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$word"; end
end
complete -c comms -f -a '(__comms_complete)'""",
}


@command(
    'eval "$(comms completion bash)"     # in ~/.bashrc\n'
    'eval "$(comms completion zsh)"      # in ~/.zshrc, after compinit\n'
    "comms completion fish | source      # in config.fish",
    arg("shell", choices=list(SCRIPTS)),
)
def completion(run: Run, args: Namespace) -> None:
    print(SCRIPTS[args.shell])


@command("comms complete -- ask rev", arg("words", nargs="+"))
def complete(run: Run, args: Namespace) -> None:
    *before, word = args.words
    for candidate in _candidates(run, before, word):
        if candidate.startswith(word):
            print(candidate)


def _candidates(run: Run, before: list[str], word: str) -> list[str]:
    if before[:1] == ["--session"] and before[1:]:
        run.session_id, before = before[1], before[2:]
    if before in ([], ["help"]):
        return [name for heading, group in GROUPS.items() if heading for name in group]
    if before[0] not in COMMANDS:
        return []
    arguments = {names[0]: options for names, options in load(before[0]).arguments}
    arguments = {name: each for name, each in arguments.items() if each.get("help") != SUPPRESS}
    if word.startswith("-"):
        return [name for name in arguments if name.startswith("--")]
    # The word is an option's value, or else the next positional argument.
    positional = [options for name, options in arguments.items() if not name.startswith("-")]
    option = None
    for earlier in before[1:]:
        if option is None and earlier not in arguments:
            positional = positional[1:]
        takes_value = earlier in arguments and arguments[earlier].get("action") != "store_true"
        option = arguments[earlier] if takes_value and option is None else None
    wanted = option or next(iter(positional), {})
    return (
        _peers(run) if wanted.get("metavar") in ("TO", "PEER", "P") else wanted.get("choices", [])
    )


def _peers(run: Run) -> list[str]:
    """Completing never starts a broker."""
    with (
        contextlib.suppress(CommsError),
        contextlib.closing(Client(run.hello(), start=False)) as client,
    ):
        peers = client.call("peers", human=True)["peers"]
        return list(lists.addresses([Peer.load(peer) for peer in peers]))
    return []
