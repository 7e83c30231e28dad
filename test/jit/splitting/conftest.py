"""pytest puts the folder of this file on the path, so that its tests can import `split_checks`."""
