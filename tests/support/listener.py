from nasx.common.progress import Progress


class Listener(Progress):
    """Keeps what it is told. `on_note` and `on_status` can step in at a chosen moment."""

    def __init__(self, on_note=None, on_status=None):
        self.text, self._on_note, self._on_status = "", on_note, on_status

    def note(self, text):
        self.text += text + "\n"
        if self._on_note:
            self._on_note(text)

    def status(self, text):
        if self._on_status:
            self._on_status(text)


def interrupt_at(words):
    def check(text):
        if words in text:
            raise KeyboardInterrupt

    return Listener(check, check)
