"""The graph, written once over two thin connections."""
