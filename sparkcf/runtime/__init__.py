"""What a job needs of a running Spark session: checks, temporary settings and progress."""
