    -- One row for each generation of a worker. The worker itself is a session.
    CREATE TABLE workers (
        seq INTEGER PRIMARY KEY,    -- the order of the queue
        id TEXT NOT NULL,
        generation INTEGER NOT NULL,
        parent TEXT NOT NULL,
        depth INTEGER NOT NULL,
        assignment TEXT NOT NULL UNIQUE,  -- a message's ID, as is `result`
        subject TEXT NOT NULL,
        schema TEXT,
        context TEXT,               -- the host's own ID of the conversation
        queued_at REAL NOT NULL,
        state TEXT NOT NULL,
        supervisor TEXT,            -- this and `waiter` are processes, as PID:START
        waiter TEXT,
        started_at REAL,
        ended_at REAL,
        outcome TEXT,
        detail TEXT NOT NULL,
        exit_status INTEGER,
        result TEXT,
        result_bytes INTEGER NOT NULL,
        more BLOB NOT NULL,         -- msgpack: its plan, what its card showed, usage, leftovers
        UNIQUE (id, generation)
    );
    CREATE INDEX unparked ON workers (seq) WHERE state != 'parked';
    CREATE INDEX by_parent ON workers (parent);

    -- A request to spawn brings its own card. A Yes to it is a permit, good for one spawn.
    ALTER TABLE requests ADD COLUMN card BLOB;
    CREATE TABLE permits (
        session TEXT NOT NULL,
        spawn TEXT NOT NULL,
        at REAL NOT NULL,
        PRIMARY KEY (session, spawn)
    ) WITHOUT ROWID;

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
