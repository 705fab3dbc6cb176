"""The manual, read and followed as its reader would. tests/test_docs.py applies this to every page."""
