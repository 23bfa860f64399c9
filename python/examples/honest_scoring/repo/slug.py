"""Prints its argument as a slug for a URL."""

import sys


def slug(title: str) -> str:
    return title.lower().replace(" ", "-")


if __name__ == "__main__":
    print(slug(sys.argv[1]))
