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
        composer = " ".join(self.host.composer(screen.splitlines())).replace("\u200b", "")
        text = " ".join(composer.lstrip("❯›»>* ").split())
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
        self.press("End")
        self.host.send_draft(self)

    def _program(self):
        """Some hosts run as a chain of launchers, and go on when only the first is killed."""
        chain = super()._program()
        for _ in range(self.host.launchers):
            chain += chain[-1].children()[:1]
        return chain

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
