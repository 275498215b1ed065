"""Reports: Jinja templates over SQL, written as Markdown or as one HTML page."""
