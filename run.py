#!/usr/bin/env python3
"""The same as `annmark run`."""

from annmark.cli import main

main("run")
