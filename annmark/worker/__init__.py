"""Runs inside a library's container or environment: obeys commands, returns ids and times.

A copy of this folder travels with each job, together with threadpoolctl's one file. It may import
nothing else but the standard library and numpy (1.25 and 2), and must run on Python 3.11.
"""
