"""The report of a sweep: statistics, tables, figures and the page that holds them."""
