"""From a user's file to its columns. Each module uses only those before it:

`workbook` and `source` give text, `lines` its rows, and `outline` says which of them are the table. `grid` has pandas
parse those into each `column`, whose last rows may be `summaries`. A `sheet` then gives numbers or labels by name,
and `gaps` deals with those that are missing.
"""
