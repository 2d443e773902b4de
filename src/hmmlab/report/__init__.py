"""One self-contained HTML page about a model, or about a model and its data."""

from hmmlab.extras import needing

with needing("plot"):
    from hmmlab.report.page import report_html, write_report

__all__ = ["report_html", "write_report"]
