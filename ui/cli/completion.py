"""Shell completion. The scripts are thin: they ask `comms complete` for the candidates.

That reads the table of commands and each command's own arguments, so a new one needs nothing here.
Where it offers nothing, the shell offers files.
"""

from __future__ import annotations

import contextlib
from argparse import SUPPRESS, Namespace

from comms.client.blocking import Client
from comms.protocol.errors import CommsError

from ..slash import candidates
from .command import arg, command
from .run import Run
from .table import COMMANDS, GROUPS, load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SCRIPTS = {
    "bash": """\
_comms() {
    local IFS=$'\\n' word last= words=()
    # bash splits NAME@MACHINE at the @, and replaces only $2, the end of it.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        if [[ $word == @* || $last == @ ]] && (( ${#words[@]} )); then
            words[${#words[@]}-1]+=$word
        else
            words+=("$word")
        fi
        last=$word
    done
    last=${words[${#words[@]}-1]}
    COMPREPLY=($(comms complete -- "${words[@]}" 2>/dev/null))
    COMPREPLY=("${COMPREPLY[@]#"${last%"$2"}"}")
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


@command("comms complete -- ask rev", arg("words", nargs="+", complete="text"))
def complete(run: Run, args: Namespace) -> None:
    *before, word = args.words
    for candidate in dict.fromkeys(_candidates(run, before, word)):
        if candidate.startswith(word):
            print(candidate)


def _candidates(run: Run, before: list[str], word: str) -> list[str]:
    if "--session" in before[:-1]:
        run.session_id = before[before.index("--session") + 1]
    option, words = candidates.place(before, ["--session"])
    if option:
        return _ask_broker(run, "session")
    if words in ([], ["help"]):
        if word.startswith("-"):
            return ["--help", "--json", "--session", "--version"]
        hidden = GROUPS[""]
        return [name for name in (*COMMANDS, "help") if name not in hidden]
    if words[0] not in COMMANDS:
        return []
    options, positional = {}, []
    for names, declared in load(words[0]).arguments:
        if not names[0].startswith("-"):
            positional.append((names[0], declared))
        elif declared.get("help") != SUPPRESS:
            options.update(dict.fromkeys(names, declared))
    if word.startswith("-") and "--" not in before:
        return [*options, "--help"]
    valued = [name for name, declared in options.items() if takes_value(declared)]
    option, (name, *words) = candidates.place(before, valued)
    if option:
        wanted, declared = option, options[option]
    elif len(words) < len(positional):
        wanted, declared = positional[len(words)]
    elif positional and positional[-1][1].get("nargs") in ("*", "+"):
        wanted, declared = positional[-1]
    else:
        return []
    if "choices" in declared:
        return list(declared["choices"])
    kind = kind_of(name, wanted, declared, words) or "text"
    return [word for word, _ in candidates.local(kind)] + _ask_broker(run, kind)


def takes_value(declared: dict[str, Any]) -> bool:
    return declared.get("action", "store") in ("store", "append", "extend")


def kind_of(name: str, argument: str, declared: dict[str, Any], words: list[str]) -> str | None:
    """What kind of word an argument of a command takes, after these `words`. None if unknown.

    `complete=` is a kind, or a function from the words so far to a kind.
    """
    said = declared.get("complete") or _KINDS.get((name, argument))
    if callable(said):
        return str(said(words))
    metavar = declared.get("metavar") or argument.upper()
    return said or candidates.KINDS.get(metavar.strip("- "))


# Where a metavar such as ID says too little.
_KINDS = {
    ("cancel", "id"): "message",
    ("revoke", "--grant"): "grant",
    ("join", "--resume"): "known",
    ("join", "name"): "offline",
    ("name", "name"): "offline",
    ("forget", "peer"): "offline",
    ("log", "peer"): "known",
    ("inspect", "--peer"): "known",
    ("wait", "peer"): "known",
}


def _ask_broker(run: Run, kind: str) -> list[str]:
    """Completing never starts a broker, and never fails."""
    found = []
    with contextlib.suppress(CommsError):
        # Only names and IDs are printed, so a person's view gives nothing else away.
        for operation, read in candidates.queries(kind, human=True):
            with contextlib.closing(Client(run.hello(), start=False)) as client:
                found += [word for word, _ in read(client.request(operation))]
    return found
