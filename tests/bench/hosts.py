"""What each real host pays for comms: the same scene on its screen, without comms and with it."""

import contextlib
import itertools
import statistics
import time
from dataclasses import dataclass

from comms.hosts import registry
from support.hosts import HOSTS, Say, Shell, processes
from support.sandbox import Sandbox

CALLS = 15
PROMPTS = 3


@dataclass
class Costs:
    start: float  # seconds from the launch until its first prompt reaches the model
    prompt: float  # from Enter until a later one does
    call: float  # from one request to the next, with a short shell command between them
    memory: int  # bytes, in the processes of comms that it started


def scene(host):
    heard = []

    def after_noting(action):
        return lambda request: heard.append(time.perf_counter()) or action

    host.model.queue(after_noting(Say("end of the start")))
    launched = time.perf_counter()
    tui = host.tui_with("start")
    tui.wait("end of the start")
    tui.wait_idle()
    start = heard.pop() - launched

    prompts = []
    for number in range(PROMPTS):
        host.model.queue(after_noting(Say(f"end of prompt {number}")))
        tui.type(f"prompt {number}")
        tui.press("End")
        time.sleep(0.5)  # or else Enter is taken for part of a paste
        pressed = time.perf_counter()
        tui.press("Enter")
        tui.wait(f"end of prompt {number}")
        tui.wait_idle()
        prompts.append(heard.pop() - pressed)

    host.model.queue(*(after_noting(Shell(f"echo {number}")) for number in range(CALLS)))
    host.model.queue(Say("end of the work"))
    tui.submit("work")
    host.model.wait(lambda request: len(request.results) == CALLS)  # watching the screen costs
    tui.wait("end of the work")
    tui.wait_idle()
    calls = [later - earlier for earlier, later in itertools.pairwise(heard)]

    ours = [each for each in processes.working_in(host.box.cwd) if "comms.ui" in each.cmdline()]
    memory = sum(each.memory_info().rss for each in ours)
    return Costs(start, statistics.median(prompts), statistics.median(calls), memory)


def costs(kind, with_comms):
    with contextlib.closing(Sandbox()) as box, contextlib.ExitStack() as stack:
        stack.callback(processes.kill_working_in, box.root)
        host = stack.enter_context(contextlib.closing(HOSTS[kind](box)))
        if with_comms:
            host.set_up()
            box.run("peer", "peers")  # the broker runs already, as it mostly does
        return scene(host)


def measure_of(kind):
    async def measure():
        bare = costs(kind, with_comms=False)
        paid = costs(kind, with_comms=True)
        program = HOSTS[kind].kind
        title = f"{registry.host(program).title} {kind.removeprefix(program)}".strip()
        call = f"{paid.call * 1000:.0f} ms, {paid.call / bare.call:.2f} times"
        yield f"{title}: a short tool call", call, f"{bare.call * 1000:.0f} ms without comms"
        prompt = f"{paid.prompt * 1000:.0f} ms"
        yield f"{title}: a prompt", prompt, f"{bare.prompt * 1000:.0f} ms without comms"
        yield f"{title}: start-up", f"{paid.start:.1f} s", f"{bare.start:.1f} s without comms"
        yield f"{title}: memory of comms' processes", f"{paid.memory / 2**20:.0f} MiB", ""

    measure.__name__ = f"in_{kind}"
    return measure


ALL = [measure_of(kind) for kind in HOSTS]
