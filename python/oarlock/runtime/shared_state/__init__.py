"""Keeps a call's changes to outside objects right while other threads and signal handlers use them too."""
