"""The names that the fields of a record go by, in order of preference."""

DOCUMENT = {
    "id": ("_id", "id"),
    "title": ("title",),
    "text": ("text", "contents", "content", "body", "page_content"),
    "images": ("images", "image"),
    "metadata": ("metadata",),
}
QUERY = {
    "id": ("_id", "id", "query-id", "query_id", "qid"),
    "text": ("text", "query", "question"),
    "image": ("image",),
}
KNOWN = {name for fields in (DOCUMENT, QUERY) for names in fields.values() for name in names}
