"""From a user's file to its columns. Each module uses only those before it:

`workbook` and `source` give text, and `lines` its rows. `header` and `outline` find the table in them. `grid` has
pandas parse it into each `column`, whose last rows may be `summaries`. A `sheet` then gives numbers or labels by
name, and `gaps` deals with those that are missing.
"""
