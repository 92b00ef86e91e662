"""What any page is made of: templates, scripts, sortable tables and attached files."""
