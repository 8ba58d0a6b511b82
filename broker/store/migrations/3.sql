    ALTER TABLE messages ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE messages ADD COLUMN quiet INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN machine TEXT NOT NULL DEFAULT '';  -- empty for this one

    ALTER TABLE sessions ADD COLUMN named_by TEXT NOT NULL DEFAULT 'default';
    ALTER TABLE sessions ADD COLUMN plain_name TEXT NOT NULL DEFAULT '';
    ALTER TABLE sessions ADD COLUMN topic TEXT NOT NULL DEFAULT '';
    ALTER TABLE sessions ADD COLUMN native TEXT;
    ALTER TABLE sessions ADD COLUMN follows TEXT;
    ALTER TABLE sessions ADD COLUMN continued_at REAL;
    ALTER TABLE sessions ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0;
    -- The default names were the ID itself, or the folder and the ID's last four characters.
    UPDATE sessions SET named_by = 'person'
        WHERE name != id AND substr(name, -5) != '-' || substr(id, -4);
    -- Codex has no way to name a session but its shell, which must be able to rename it.
    UPDATE sessions SET named_by = 'shell' WHERE named_by = 'person' AND kind = 'codex';

    -- How often its reader has stopped without answering this ask: 1 reminded, 2 unanswered.
    ALTER TABLE messages ADD COLUMN stops INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX waiting_quietly ON messages (recipient, state) WHERE quiet AND ended_at IS NULL;

    -- The latest turn of each session whose host reports them.
    CREATE TABLE turns (
        session TEXT PRIMARY KEY,
        running INTEGER NOT NULL,
        ended INTEGER NOT NULL,
        began_after INTEGER NOT NULL,
        stop_key TEXT NOT NULL,
        reminded TEXT NOT NULL
    ) WITHOUT ROWID;

    ALTER TABLE tasks ADD COLUMN project TEXT;  -- its repository; NULL shows throughout its scope
    ALTER TABLE tasks ADD COLUMN verdict TEXT;  -- the latest on its present work

    -- Earlier reviews are told as new ones are: a new worker, whose plan could not write (in
    -- msgpack, "write": true is absent), ran while a completed attempt had not been sent back.
    ALTER TABLE attempts ADD COLUMN review INTEGER NOT NULL DEFAULT 0;
    UPDATE attempts SET review = 1 WHERE EXISTS (
        SELECT 1 FROM workers AS this, attempts AS earlier
        JOIN workers AS work ON work.seq = earlier.run
        WHERE this.seq = attempts.run AND earlier.task = attempts.task AND earlier.run < attempts.run
        AND work.outcome = 'completed' AND instr(this.more, x'a57772697465c3') = 0
        AND this.generation = 1
        AND NOT EXISTS (
            SELECT 1 FROM task_changes WHERE task = attempts.task AND action = 'release'
            AND at BETWEEN work.ended_at AND this.queued_at
        )
    );
    CREATE INDEX by_run ON attempts (run);

    -- One for each approved `task run --ready`, while its process lives.
    CREATE TABLE runners (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL,
        human INTEGER NOT NULL,
        terms TEXT NOT NULL,        -- stands for the worker that its card showed
        process TEXT NOT NULL,      -- PID:START; the launcher's, until it is attached
        attached INTEGER NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE pins (
        task INTEGER PRIMARY KEY,
        runner TEXT,                -- NULL once it will not start
        text TEXT NOT NULL,         -- as the card showed it
        unmerged TEXT,              -- the dependency whose merge it waits for
        failure TEXT,               -- why it will not start
        reporter TEXT               -- the session whose words those are, unless the broker's
    );
    CREATE INDEX by_runner ON pins (runner);

    CREATE TABLE reservations (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL,
        base TEXT NOT NULL,
        glob TEXT NOT NULL,         -- its parts, as a list of words
        why TEXT NOT NULL,
        created_at REAL NOT NULL,
        expires_at REAL NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE machines (
        id TEXT PRIMARY KEY,
        keys BLOB NOT NULL,         -- its public keys
        label TEXT NOT NULL,
        paired_as TEXT NOT NULL,    -- this machine's own ID at the time
        route TEXT NOT NULL,        -- relay, command or inbound
        command TEXT NOT NULL,      -- for that route: its words, its NAME=VALUE variables, its folder
        env TEXT NOT NULL,
        cwd TEXT NOT NULL,
        trusted INTEGER NOT NULL,
        removed INTEGER NOT NULL,
        present TEXT NOT NULL,      -- the sessions that were present there when it was last heard
        seen_at REAL,
        have BLOB NOT NULL,         -- the last of its items that was taken here
        base BLOB NOT NULL,         -- the last of ours that it has receipted
        handed BLOB NOT NULL,       -- the last of ours that a link has had
        lost_here INTEGER NOT NULL, -- messages that a restore undid and that could not be resent
        lost_there INTEGER NOT NULL
    );

    -- What is owed to each machine, in order, and below its `base` what was.
    CREATE TABLE outbox (
        machine TEXT NOT NULL,
        seq BLOB NOT NULL,
        message INTEGER,            -- the seq of a message, or else
        note BLOB,                  -- receipts, or a withdrawal
        PRIMARY KEY (machine, seq)
    ) WITHOUT ROWID;

    -- The states that mail to other machines has been seen in.
    CREATE TABLE observed (
        message INTEGER NOT NULL,
        state TEXT NOT NULL,
        at REAL NOT NULL,
        observer TEXT NOT NULL,
        machine TEXT NOT NULL,
        reason TEXT NOT NULL,       -- the code of a refusal
        PRIMARY KEY (message, state)
    ) WITHOUT ROWID;
    CREATE INDEX refused ON observed (machine) WHERE state = 'refused';
