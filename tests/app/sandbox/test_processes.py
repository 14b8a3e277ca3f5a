import os
import subprocess

from app.sandbox.executor import processes


def test_children_are_found_on_a_kernel_that_does_not_list_them(monkeypatch):
    monkeypatch.setattr(processes, "_kernel_lists_children", lambda: False)

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert child.pid in processes.children(os.getpid())
        assert list(processes.children(child.pid)) == []
