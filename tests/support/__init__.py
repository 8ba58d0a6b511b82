"""What the tests share: a home of their own, real processes and real terminals."""
