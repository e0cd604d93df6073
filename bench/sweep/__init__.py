"""Every job on every format, at two sizes, to find what is much slower than it should be."""
