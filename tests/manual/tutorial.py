"""Follows the tutorial in the current folder, as a reader does. It needs only the standard library."""

import re
import signal
import socket
import subprocess
from pathlib import Path

from snippets import check_output, fenced

PAGE, TIMEOUT = "tutorial.md", 300


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def follow():
    port, server = free_port(), None
    try:
        for language, code in fenced(PAGE):
            typed = code.replace("8000", port)
            if language == "python":
                Path(re.match(r"# (\w+\.py)\n", code)[1]).write_text(typed)
            elif code == "python serve.py\n":
                server = subprocess.Popen(code.split(), stdout=subprocess.PIPE, text=True)
                check_output(PAGE, code, server.stdout.readline())
            elif language == "sh":
                printed = subprocess.check_output(["bash", "-e", "-c", typed], text=True, timeout=TIMEOUT)
                check_output(PAGE, code, printed)
                print(printed)
        server.send_signal(signal.SIGINT)
        assert server.wait(TIMEOUT) == 0
    finally:
        if server is not None:
            server.kill()


if __name__ == "__main__":
    follow()
