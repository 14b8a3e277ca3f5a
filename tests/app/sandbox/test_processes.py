"""Finding a command's processes on a kernel that offers less than usual."""

import os
import subprocess

from app.sandbox.executor import processes


def test_children_are_found_where_the_kernel_does_not_list_them(monkeypatch):
    def read(pid, file, real=processes._read):
        return "" if file.endswith("/children") else real(pid, file)

    monkeypatch.setattr(processes, "_read", read)
    monkeypatch.setattr(processes, "_kernel_lists_children", lambda: False)

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert child.pid in processes.children(os.getpid())
