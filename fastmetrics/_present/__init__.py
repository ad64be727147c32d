"""Results as people see them: tables, text and figures."""
