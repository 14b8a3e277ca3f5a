import unittest

from contacts import read_contacts


class HeldOutTest(unittest.TestCase):
    def test_line_break_in_a_cell(self):
        self.assertEqual(read_contacts(b'name,address\r\nMill,"Unit 4\nDock Rd"\r\n'), [("Mill", "Unit 4\nDock Rd")])

    def test_quote_in_a_cell(self):
        self.assertEqual(
            read_contacts(b'\xef\xbb\xbf"name",address\r\n\r\n"The ""Ship"" Inn",Quay\r\n'),
            [('The "Ship" Inn', "Quay")],
        )
