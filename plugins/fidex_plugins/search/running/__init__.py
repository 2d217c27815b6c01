"""Running a search on threads or a cluster, and keeping its progress."""
