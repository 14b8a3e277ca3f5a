import unittest

from logs import log_line


class LogsTest(unittest.TestCase):
    def test_level(self):
        self.assertEqual(log_line("info", "started"), "[INFO] started")
