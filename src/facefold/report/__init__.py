"""Views of records: tables, plots and pages. Nothing here trains, tests or changes anything."""
