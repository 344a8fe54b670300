"""Clean tables to the graph. Each load can be repeated, and finishes what an interrupted one began."""
