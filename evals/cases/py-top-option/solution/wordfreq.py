import argparse
import json
import re
import sys
from collections import Counter


def main(arguments, source, output):
    parser = argparse.ArgumentParser(description="Count the words on standard input.")
    parser.add_argument("--min-length", type=int, default=1)
    parser.add_argument("--top", type=int)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    if options.top is not None and options.top < 1:
        parser.error("--top must be 1 or more")
    words = re.findall(r"\w+", source.read().lower())
    counts = Counter(word for word in words if len(word) >= options.min_length)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[: options.top]
    if options.json:
        print(json.dumps([{"word": word, "count": count} for word, count in ranked]), file=output)
        return
    for word, count in ranked:
        print(count, word, file=output)


if __name__ == "__main__":
    main(sys.argv[1:], sys.stdin, sys.stdout)
