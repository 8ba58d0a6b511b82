"""Workers: sessions that are started on demand, from profiles."""
