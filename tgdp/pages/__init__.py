"""HTML for people: the dashboard, reports, and what a notebook shows.

Templates escape everything. Scripts get names as JSON and set them as text.
"""
