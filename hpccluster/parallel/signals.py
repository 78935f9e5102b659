"""Ctrl-C, and the USR1 that asks for a checkpoint. Imports nothing slow."""

import os
import signal
import threading
import time

# How long the main thread gets to tidy up after Ctrl-C.
GRACE_SECONDS = 0.4

stop_requested = threading.Event()


def listen_for_stop() -> None:
    signal.signal(signal.SIGUSR1, lambda *_: stop_requested.set())


def exit_on_interrupt(speak: bool) -> None:
    """Makes Ctrl-C end the process even inside a kernel or a collective.

    Python runs its handlers only between bytecodes, but writes to the wake-up pipe at once.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)

    def watch() -> None:
        while os.read(reader, 1)[0] != signal.SIGINT:
            pass
        if speak:
            os.write(2, b"\ninterrupted\n")
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
