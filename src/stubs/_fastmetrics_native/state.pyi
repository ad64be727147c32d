HEADER_FIELDS: dict[str, slice]
