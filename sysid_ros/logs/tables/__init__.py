"""Tables of text as tools and people save them, read into the streams that make a `Log`."""
