"""Reading tables: from a file or a DataFrame to columns, and from columns to inputs."""
