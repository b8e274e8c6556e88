"""One module for each file format. Each is imported when its first file is read."""
