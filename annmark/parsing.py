"""The lock for code that reaches `ast.parse` and may run on several threads.

Before Python 3.11.8, two parses at once can end in a SystemError.
"""

from threading import Lock

ONE_PARSE = Lock()
