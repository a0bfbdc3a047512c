#!/usr/bin/env python3
"""The same as `annmark plot`."""

from annmark.cli import main

main("plot")
