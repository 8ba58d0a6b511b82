"""A host's TUI, used as a person would."""

from support.hosts.terminal import Terminal
from support.sandbox import PATIENCE


class Tui(Terminal):
    def __init__(self, host, argv, env, size):
        super().__init__(host.box, argv, env, size)
        self.host = host

    @property
    def draft(self):
        """The composer's text, with each run of white space as one space."""
        return self._draft(self.screen())

    def _draft(self, screen):
        # All three hosts draw the composer between the last two rules on the screen.
        lines = screen.splitlines()
        rules = [index for index, line in enumerate(lines) if line.startswith("──")]
        composer = lines[rules[-2] + 1 : rules[-1]] if len(rules) > 1 else []
        text = " ".join(" ".join(composer).lstrip("❯›»").split())
        return "" if text == self.host.placeholder else text

    def wait_ready(self):
        self.wait(self.host.ready)
        # A host draws its composer before it reads keys.
        self.press_until("x", lambda screen: self._draft(screen).startswith("x"))
        self.press_until("BSpace", lambda screen: not self._draft(screen))

    def type(self, text):
        """Add a line of text to the draft and wait until it shows. For a dialog, use `write`."""
        expected = _unspaced(self.draft + text)
        self.write(text)
        self.wait(lambda screen: _unspaced(self._draft(screen)).startswith(expected))

    def submit(self, text=""):
        """Type `text`, then send the draft."""
        if text:
            self.type(text)
        # Codex takes an Enter that closely follows fast typing as part of a paste; End ends that.
        self.press("End", "Enter")

    def escape(self):
        self.press("Escape")

    def wait_busy(self, timeout=PATIENCE):
        return self.wait(self.host.busy, timeout)

    def wait_idle(self, timeout=PATIENCE):
        """Wait until no turn runs. First wait for a sign that the turn began, such as its text."""
        return self.wait_gone(self.host.busy, timeout)

    def quit(self):
        """Leave by the host's own command. The draft must be empty."""
        self.remember_processes()
        self.submit(self.host.quit_command)
        self.wait_exit()


def _unspaced(text):
    return "".join(text.split())
