"""One comparison per file: `depth.py` holds the STUDY for `ranvier study depth`."""
