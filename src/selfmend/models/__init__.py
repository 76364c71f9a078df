"""Models behind one narrow protocol: local, served or scripted."""
