"""Text files and workbooks: formats without types, which people also write by hand."""
