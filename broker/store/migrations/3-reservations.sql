    CREATE TABLE reservations (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL,
        base TEXT NOT NULL,
        glob TEXT NOT NULL,         -- its parts, as a list of words
        why TEXT NOT NULL,
        created_at REAL NOT NULL,
        expires_at REAL NOT NULL
    ) WITHOUT ROWID;
