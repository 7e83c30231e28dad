"""pytest puts the folder of this file on the path, so that the tests in its subfolders can import `programs`."""
