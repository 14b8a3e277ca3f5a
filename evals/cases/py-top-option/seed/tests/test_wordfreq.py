import io
import unittest

from wordfreq import main


def run(text, *arguments):
    output = io.StringIO()
    main(list(arguments), io.StringIO(text), output)
    return output.getvalue()


class WordfreqTest(unittest.TestCase):
    def test_most_frequent_first(self):
        self.assertEqual(run("b a A"), "2 a\n1 b\n")

    def test_short_words(self):
        self.assertEqual(run("a cat", "--min-length", "2"), "1 cat\n")
