"""Sizes past which input is refused. Each is far above what real data holds."""

LINE_BYTES = 1 << 20
"""One line of a log or of a ratings or events table."""

DOCUMENT_BYTES = 32 << 20
"""One HTML file, or one row of a pages or items table."""

TEXT_BYTES = 16_000_000
"""One title or text. The embedded engine holds up to 16 MiB in a property."""

ID_BYTES = 4096
"""An id, URL, attribute value or category path. Neo4j's index keys stop at about 8 kB."""

CATEGORY_DEPTH = 32

EVENT_KINDS = 200
"""Kinds of event in one table. A column with more holds ids or free text."""

EVENT_CHARACTERS = 100
"""The name of an event, past which it is cut."""

SESSION_VIEWS = 10_000
"""One session or order. In a log, a visitor with a longer one is a crawler."""

DECOMPRESSED_BYTES = 16 << 30

COMPRESSION_RATIO = 500
"""Decompressed over compressed size, checked once 64 MiB have come out."""

LIST_LENGTH = 100_000
"""`n`, and a history, session, basket, allow list or deny list in a query."""

CONDITIONS = 100
"""In one `where`, or among the boosts."""
