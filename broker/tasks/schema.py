SCHEMA = """
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY,
        scope TEXT NOT NULL,
        creator TEXT,
        authors TEXT NOT NULL,      -- the sessions that wrote its text with no person at them
        state TEXT NOT NULL,
        assignee TEXT,
        revision INTEGER NOT NULL,
        updated_at REAL NOT NULL,
        depends_on TEXT NOT NULL,   -- this, `authors` and `criteria` are lists of words
        title TEXT NOT NULL,
        criteria TEXT NOT NULL,
        description TEXT NOT NULL
    );
    CREATE INDEX by_assignee ON tasks (assignee);

    CREATE TABLE task_changes (
        seq INTEGER PRIMARY KEY,
        key TEXT UNIQUE,            -- made by the client, so that its call is safe to repeat
        task INTEGER NOT NULL,
        action TEXT NOT NULL,
        session TEXT,
        human INTEGER NOT NULL,
        at REAL NOT NULL,
        note TEXT NOT NULL
    );
    CREATE INDEX by_task ON task_changes (task);

    CREATE TABLE attempts (
        task INTEGER NOT NULL,
        run INTEGER NOT NULL,       -- its seq in workers
        PRIMARY KEY (task, run)
    ) WITHOUT ROWID;
"""
