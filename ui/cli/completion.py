"""Shell completion. The scripts are thin: they ask `comms complete` for the candidates.

That reads the table of commands and each command's own arguments, so a new one needs nothing here.
Where it offers nothing, the shell offers files.
"""

from __future__ import annotations

import contextlib

from comms.client.blocking import Client
from comms.commands.declaring import Args, arg, command
from comms.protocol.errors import CommsError

from ..commands import candidates, completing
from .run import Invocation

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
    arg("shell", choices=list(SCRIPTS), metavar="SHELL"),
)
def completion(run: Invocation, args: Args) -> None:
    print(SCRIPTS[args.shell])


@command("comms complete -- ask rev", arg("words", nargs="+", complete="text"))
def complete(run: Invocation, args: Args) -> None:
    *before, word = args.words
    for candidate in dict.fromkeys(_candidates(run, before, word)):
        if candidate.startswith(word):
            print(candidate)


def _candidates(run: Invocation, before: list[str], word: str) -> list[str]:
    if "--session" in before[:-1]:
        run.session_id = before[before.index("--session") + 1]
    option, words = completing.place(before, ["--session"])
    if option:
        return _ask_broker(run, "session")
    if not words and word.startswith("-"):
        return ["--help", "--json", "--session", "--version"]
    line = before[before.index(words[0]) :] if words else []
    try:
        found = completing.expected(line, word, in_shell=True)
    except CommsError:  # such as an action that does not exist
        return []
    if isinstance(found, str):
        return [word for word, _ in candidates.local(found)] + _ask_broker(run, found)
    return [word for word, _ in found] + (["--help"] if word.startswith("-") else [])


def _ask_broker(run: Invocation, kind: str) -> list[str]:
    """Completing never starts a broker, and never fails."""
    run.only_looks = True
    found = []
    with contextlib.suppress(CommsError):
        # Only names and IDs are printed, so a person's view gives nothing else away.
        for operation, read in candidates.queries(kind, human=True):
            with contextlib.closing(Client(run.hello(), start=False)) as client:
                found += [word for word, _ in read(client.request(operation))]
    return found
