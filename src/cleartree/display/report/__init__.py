"""The report: one HTML page that holds a tree and the evidence for it."""

from cleartree.display.report.page import report_html, write_report

__all__ = ["report_html", "write_report"]
