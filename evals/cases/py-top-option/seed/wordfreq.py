import argparse
import re
import sys
from collections import Counter


def main(arguments, source, output):
    parser = argparse.ArgumentParser(description="Count the words on standard input.")
    parser.add_argument("--min-length", type=int, default=1)
    options = parser.parse_args(arguments)
    words = re.findall(r"\w+", source.read().lower())
    counts = Counter(word for word in words if len(word) >= options.min_length)
    for word, count in counts.most_common():
        print(count, word, file=output)


if __name__ == "__main__":
    main(sys.argv[1:], sys.stdin, sys.stdout)
