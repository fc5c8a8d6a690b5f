"""Runs the cases, and counts them as the other suites do."""
import os
import sys
import unittest
from pathlib import Path

assert "POSTERN_TESTNET" in os.environ, "this runs only on the sealed network"
result = unittest.main(None, argv=["", "discover", "-v", "-s", str(Path(__file__).parent), "-p", "*_test.py", *sys.argv[1:]],
                       exit=False).result
failed = len({getattr(case, "test_case", case).id() for case, _ in result.failures + result.errors})
print(f"{result.testsRun - failed} passed, {failed} failed")
sys.exit(1 if failed or not result.testsRun else 0)
