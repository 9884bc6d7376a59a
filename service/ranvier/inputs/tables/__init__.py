"""Tables as people save them: CSV, TSV and Excel, with titles, units, totals and any way of writing numbers."""
