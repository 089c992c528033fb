"""One module to a page: it asks the API, and hands the answers to a template."""
